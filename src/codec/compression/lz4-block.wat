;; Decodes one LZ4 block. A block is a row of sequences, and the last one ends after its literals:
;;
;;   token          high 4 bits: the number of literals; low 4 bits: the match's length minus 4
;;   [more length]  if the number was 15: bytes to add to it, up to and including the first that is not 255
;;   literals
;;   distance       uint16, little-endian: how far back in the output the match starts
;;   [more length]  the same for the match
;;
;; Copies move 16 bytes at a time and may overshoot, so both areas have room to spare after the largest block, of 4 MiB.
(module
  (memory (export "memory") 130 130)
  (global (export "input") i32 (i32.const 0))
  (global $output (export "output") i32 (i32.const 0x410800))

  ;; Returns the decoded size, or -1 if the block is malformed or decodes to more than $room bytes.
  (func (export "decode") (param $inputEnd i32) (param $room i32) (result i32)
    (local $from i32) (local $to i32) (local $outputEnd i32)
    (local $token i32) (local $length i32) (local $byte i32) (local $distance i32) (local $match i32) (local $done i32)
    (local.set $to (global.get $output))
    (local.set $outputEnd (i32.add (local.get $to) (local.get $room)))

    (block $malformed
      (loop $sequence
        ;; A token from past the end does no harm: the check after the literals fails.
        (local.set $token (i32.load8_u (local.get $from)))
        (local.set $from (i32.add (local.get $from) (i32.const 1)))
        (local.set $length (i32.shr_u (local.get $token) (i32.const 4)))

        (if (i32.ne (local.get $length) (i32.const 15))
          (then (v128.store (local.get $to) (v128.load (local.get $from))))
          (else
            (loop $moreLength
              (br_if $malformed (i32.ge_u (local.get $from) (local.get $inputEnd)))
              (local.set $byte (i32.load8_u (local.get $from)))
              (local.set $from (i32.add (local.get $from) (i32.const 1)))
              (local.set $length (i32.add (local.get $length) (local.get $byte)))
              (br_if $moreLength (i32.eq (local.get $byte) (i32.const 255))))
            (br_if $malformed (i32.gt_u (i32.add (local.get $from) (local.get $length)) (local.get $inputEnd)))
            (br_if $malformed (i32.gt_u (i32.add (local.get $to) (local.get $length)) (local.get $outputEnd)))
            (local.set $done (i32.const 0))
            (loop $literals
              (v128.store (i32.add (local.get $to) (local.get $done))
                (v128.load (i32.add (local.get $from) (local.get $done))))
              (local.set $done (i32.add (local.get $done) (i32.const 16)))
              (br_if $literals (i32.lt_u (local.get $done) (local.get $length))))))
        (local.set $from (i32.add (local.get $from) (local.get $length)))
        (local.set $to (i32.add (local.get $to) (local.get $length)))
        (br_if $malformed (i32.gt_u (local.get $to) (local.get $outputEnd)))
        (if (i32.ge_u (local.get $from) (local.get $inputEnd))
          (then
            (br_if $malformed (i32.ne (local.get $from) (local.get $inputEnd)))
            (return (i32.sub (local.get $to) (global.get $output)))))

        (local.set $distance (i32.load16_u (local.get $from)))
        (local.set $from (i32.add (local.get $from) (i32.const 2)))
        (local.set $match (i32.sub (local.get $to) (local.get $distance)))
        (br_if $malformed (i32.lt_u (local.get $match) (global.get $output)))
        (local.set $length (i32.add (i32.and (local.get $token) (i32.const 15)) (i32.const 4)))
        (if (i32.eq (local.get $length) (i32.const 19))
          (then
            (loop $moreLength
              (br_if $malformed (i32.ge_u (local.get $from) (local.get $inputEnd)))
              (local.set $byte (i32.load8_u (local.get $from)))
              (local.set $from (i32.add (local.get $from) (i32.const 1)))
              (local.set $length (i32.add (local.get $length) (local.get $byte)))
              (br_if $moreLength (i32.eq (local.get $byte) (i32.const 255))))
            (br_if $malformed (i32.gt_u (i32.add (local.get $to) (local.get $length)) (local.get $outputEnd)))))

        (block $copied
          (if (i32.ge_u (local.get $distance) (i32.const 16))
            (then
              (v128.store (local.get $to) (v128.load (local.get $match)))
              (v128.store offset=16 (local.get $to) (v128.load offset=16 (local.get $match)))
              (br_if $copied (i32.le_u (local.get $length) (i32.const 32)))
              (local.set $done (i32.const 32)))
            (else
              ;; So near a match repeats itself. After 16 single bytes, the same pattern lies at least 16 bytes back.
              (br_if $malformed (i32.eqz (local.get $distance)))
              (local.set $done (i32.const 0))
              (loop $bytes
                (i32.store8 (i32.add (local.get $to) (local.get $done))
                  (i32.load8_u (i32.add (local.get $match) (local.get $done))))
                (local.set $done (i32.add (local.get $done) (i32.const 1)))
                (br_if $copied (i32.eq (local.get $done) (local.get $length)))
                (br_if $bytes (i32.lt_u (local.get $done) (i32.const 16))))
              (local.set $match (i32.sub (local.get $to)
                (i32.mul (local.get $distance)
                  (i32.div_u (i32.add (local.get $distance) (i32.const 15)) (local.get $distance)))))))
          (loop $rest
            (v128.store (i32.add (local.get $to) (local.get $done))
              (v128.load (i32.add (local.get $match) (local.get $done))))
            (local.set $done (i32.add (local.get $done) (i32.const 16)))
            (br_if $rest (i32.lt_u (local.get $done) (local.get $length)))))
        (local.set $to (i32.add (local.get $to) (local.get $length)))
        (br $sequence)))
    (i32.const -1)))
