func.func @tile_time_steps(%arg0: memref<2200x1000xf64, strided<[1000, 1]>>, %arg1: memref<2200x1000xf64, strided<[1000, 1]>>) {
  %m2, %m3 = scf.for ^l5 %arg0, %arg1 {count = 1} : memref<2200x1000xf64, strided<[1000, 1]>>, memref<2200x1000xf64, strided<[1000, 1]>> {
  ^bb0(%s1: i64 (>= 0, <= 0), %m4: memref<2200x1000xf64, strided<[1000, 1]>>, %m5: memref<2200x1000xf64, strided<[1000, 1]>>):
    scf.for ^l3 {count = 2} {
    ^bb0(%s2: i64 (>= 0, <= 1)):
      scf.forall ^l2 {count = 75, threaded = true, in_cache = true} {
      ^bb0(%s3: i64 (>= 0, <= 74)):
        %m6, %m7 = scf.for ^l1 %m4, %m5 {count = 5} : memref<2200x1000xf64, strided<[1000, 1]>>, memref<2200x1000xf64, strided<[1000, 1]>> {
        ^bb0(%s4: i64 (>= 0, <= 4), %m0: memref<2200x1000xf64, strided<[1000, 1]>>, %m1: memref<2200x1000xf64, strided<[1000, 1]>>):
          %0 = affine.apply {expr = %s1 * 5 + %s4} : i64
          %s0 = affine.symbol %0 : i64 (>= 0, <= 4)
          %1 = affine.apply {expr = %s2 * -2 + 1} : i64
          %2 = affine.apply {expr = %s4} : i64
          %3 = arith.muli %1, %2 : i64
          %s5 = affine.symbol %3 : i64 (>= -4, <= 4)
          %4 = affine.apply {expr = %s3 * 30 + %s5} : i64
          %5 = arith.constant {value = 1} : i64
          %6 = arith.maxsi %4, %5 : i64
          %s6 = affine.symbol %6 : i64 (>= %s3 * 30 + %s5, >= 1, <= 2224)
          %7 = affine.apply {expr = %s2 * -30 + %s3 * 30 + %s5 * -1 + 30} : i64
          %8 = arith.constant {value = 2199} : i64
          %9 = arith.minsi %7, %8 : i64
          %s7 = affine.symbol %9 : i64 (>= -4, <= %s2 * -30 + %s3 * 30 + %s5 * -1 + 30, <= 2199)
          %10 = affine.apply {expr = %s6 * -1 + %s7} : i64
          %11 = arith.constant {value = 30} : i64
          %12 = arith.minsi %10, %11 : i64
          %s8 = affine.symbol %12 : i64 (>= -2228, <= %s6 * -1 + %s7, <= 30)
          %13 = affine.apply {expr = %s8} : i64
          %14 = arith.constant {value = 0} : i64
          %15 = arith.cmpi %13, %14 {predicate = "sgt"} : i1
          scf.if ^l0 %15 {
            %16 = affine.apply {expr = %s8} : i64
            %s9 = affine.symbol %16 : i64 (>= 1, <= 30)
            linalg.generic %m0, %m0, %m1 {extents = [%s9, 1000], maps = [[d0 + %s6 - 1, d1], [d0 + %s6 + 1, d1], [d0 + %s6, d1]], iterators = ["parallel", "parallel"], combiners = [none], vector = 1} {
            ^bb0(%17: f64, %18: f64):
              %19 = np.add %17, %18 : f64
              linalg.yield %19
            }
            scf.yield {to = ^l0}
          } {
            scf.yield {to = ^l0}
          }
          scf.yield %m1, %m0 {to = ^l1}
        }
        scf.yield {to = ^l2}
      }
      scf.yield {to = ^l3}
    }
    %m10, %m11 = scf.for ^l4 %m4, %m5 {count = 5} : memref<2200x1000xf64, strided<[1000, 1]>>, memref<2200x1000xf64, strided<[1000, 1]>> {
    ^bb0(%s10: i64 (>= 0, <= 4), %m8: memref<2200x1000xf64, strided<[1000, 1]>>, %m9: memref<2200x1000xf64, strided<[1000, 1]>>):
      scf.yield %m9, %m8 {to = ^l4}
    }
    scf.yield %m10, %m11 {to = ^l5}
  }
  func.exit %m2 {exit = 3, kind = "return"}
}
