;; Copies text from the input to the output, sixteen bytes at a step. Positions count from the start of each. The last step
;; overshoots, by up to 16 bytes in the input and 32 in the output.
;;
;; Memory starts with 256 shuffles, one for each set of eight bytes that need a backslash. A shuffle picks from a vector of
;; those eight bytes followed by backslashes.
(module
  (memory (export "memory") 4 4)
  (global $input (export "input") i32 (i32.const 0x1000))
  (global $output (export "output") i32 (i32.const 0x10000))

  (func $makeShuffles (local $set i32) (local $lane i32) (local $at i32)
    (loop $sets
      (local.set $at (i32.shl (local.get $set) (i32.const 4)))
      (local.set $lane (i32.const 0))
      (loop $lanes
        (i32.store8 (local.get $at) (i32.const 8))
        (local.set $at (i32.add (local.get $at) (i32.and (i32.shr_u (local.get $set) (local.get $lane)) (i32.const 1))))
        (i32.store8 (local.get $at) (local.get $lane))
        (local.set $at (i32.add (local.get $at) (i32.const 1)))
        (br_if $lanes (i32.lt_u (local.tee $lane (i32.add (local.get $lane) (i32.const 1))) (i32.const 8))))
      (br_if $sets (i32.lt_u (local.tee $set (i32.add (local.get $set) (i32.const 1))) (i32.const 256)))))
  (start $makeShuffles)

  ;; Returns 0 if all the bytes are ASCII.
  (func (export "copy") (param $from i32) (param $length i32) (param $to i32) (result i32)
    (local $seen v128) (local $text v128)
    (local.set $from (i32.add (local.get $from) (global.get $input)))
    (local.set $to (i32.add (local.get $to) (global.get $output)))
    (loop $step
      (v128.store (local.get $to) (local.tee $text (v128.load (local.get $from))))
      (if (i32.gt_u (local.get $length) (i32.const 16))
        (then
          (local.set $seen (v128.or (local.get $seen) (local.get $text)))
          (local.set $from (i32.add (local.get $from) (i32.const 16)))
          (local.set $to (i32.add (local.get $to) (i32.const 16)))
          (local.set $length (i32.sub (local.get $length) (i32.const 16)))
          (br $step))))
    (i32.or (i8x16.bitmask (local.get $seen))
            (i32.and (i8x16.bitmask (local.get $text))
                     (i32.sub (i32.shl (i32.const 1) (local.get $length)) (i32.const 1)))))

  ;; Puts the text in quotes, with a backslash before each quote and backslash in it. Returns where the output then ends, or
  ;; -1 if a byte is below a space or above a tilde.
  (func (export "quote") (param $from i32) (param $length i32) (param $to i32) (result i32)
    (local $lanes i32) (local $marks i32) (local $set i32)
    (local $text v128) (local $quotes v128) (local $backslashes v128) (local $spaces v128) (local $tildes v128)
    (local.set $quotes (i8x16.splat (i32.const 0x22)))
    (local.set $backslashes (i8x16.splat (i32.const 0x5c)))
    (local.set $spaces (i8x16.splat (i32.const 0x20)))
    (local.set $tildes (i8x16.splat (i32.const 0x7e)))
    (local.set $from (i32.add (local.get $from) (global.get $input)))
    (local.set $to (i32.add (local.get $to) (global.get $output)))
    (i32.store8 (local.get $to) (i32.const 0x22))
    (local.set $to (i32.add (local.get $to) (i32.const 1)))

    (local.set $lanes (i32.const 0xffff))
    (loop $step
      (if (i32.lt_u (local.get $length) (i32.const 16))
        (then (local.set $lanes (i32.sub (i32.shl (i32.const 1) (local.get $length)) (i32.const 1)))))
      (local.set $text (v128.load (local.get $from)))
      (if (i32.and (local.get $lanes) (i8x16.bitmask (v128.or (i8x16.lt_s (local.get $text) (local.get $spaces))
                                                              (i8x16.gt_s (local.get $text) (local.get $tildes)))))
        (then (return (i32.const -1))))
      (local.set $marks
        (i32.and (local.get $lanes) (i8x16.bitmask (v128.or (i8x16.eq (local.get $text) (local.get $quotes))
                                                            (i8x16.eq (local.get $text) (local.get $backslashes))))))

      (local.set $set (i32.and (local.get $marks) (i32.const 255)))
      (v128.store (local.get $to)
        (i8x16.swizzle (i8x16.shuffle 0 1 2 3 4 5 6 7 16 17 18 19 20 21 22 23 (local.get $text) (local.get $backslashes))
                       (v128.load (i32.shl (local.get $set) (i32.const 4)))))
      (local.set $to (i32.add (local.get $to) (i32.add (i32.popcnt (local.get $set)) (i32.const 8))))

      (local.set $set (i32.shr_u (local.get $marks) (i32.const 8)))
      (v128.store (local.get $to)
        (i8x16.swizzle (i8x16.shuffle 8 9 10 11 12 13 14 15 24 25 26 27 28 29 30 31 (local.get $text) (local.get $backslashes))
                       (v128.load (i32.shl (local.get $set) (i32.const 4)))))
      (local.set $to (i32.add (local.get $to) (i32.add (i32.popcnt (local.get $set)) (i32.const 8))))

      (local.set $from (i32.add (local.get $from) (i32.const 16)))
      (br_if $step (i32.gt_s (local.tee $length (i32.sub (local.get $length) (i32.const 16))) (i32.const 0))))

    ;; The length is now minus the overshoot.
    (local.set $to (i32.add (local.get $to) (local.get $length)))
    (i32.store8 (local.get $to) (i32.const 0x22))
    (i32.sub (i32.add (local.get $to) (i32.const 1)) (global.get $output))))
