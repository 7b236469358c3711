/** What `repair` reports of a partition. */

export interface Fix {
  readonly file: string;
  /** The byte in `file`. */
  readonly position?: number;
  /** What is done to it, in words. */
  readonly action: string;
}

export interface Loss {
  readonly file: string;
  readonly position: number;
  /** 0 where the bytes were gone already. */
  readonly sizeBytes: number;
  /** In a compacted topic, not every offset of the range need have had a record. */
  readonly firstOffset: number;
  /** Null at the log's end, if it is not known how far that reached. */
  readonly lastOffset: number | null;
  readonly problem: string;
  /** Whether a transaction's COMMIT or ABORT may be among what is lost. */
  readonly mayHoldMarker: boolean;
}

export interface TransactionInDoubt {
  readonly producerId: bigint;
  readonly firstOffset: number;
  /** Of its last record before the loss. */
  readonly lastOffset: number;
  /** Whether a transaction index shows that its lost marker was an ABORT. */
  readonly wasAborted: boolean;
}

/** What `repair` reports of each partition. */
export interface RepairDetails {
  /** None of these costs a record. */
  readonly fixes: readonly Fix[];
  /** Empty without `salvage`. */
  readonly losses: readonly Loss[];
  /** Those that were open where a marker may be lost. */
  readonly transactionsInDoubt: readonly TransactionInDoubt[];
  /** With `refetch`, if the log was cut: the first offset that its broker has to fetch again. */
  readonly refetchOffset?: number;
}

/** Collects what a plan has to say. */
export class RepairRemarks {
  readonly fixes: Fix[] = [];
  readonly notes: string[] = [];
  readonly warnings: string[] = [];
  /** Set where records were gone before the repair. */
  lacksRecords = false;
  losses: Loss[] = [];
  transactionsInDoubt: TransactionInDoubt[] = [];

  get details(): RepairDetails {
    const { fixes, losses, transactionsInDoubt } = this;
    return { fixes, losses, transactionsInDoubt };
  }
}
