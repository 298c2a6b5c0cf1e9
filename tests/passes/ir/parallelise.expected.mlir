func.func @parallelise(%arg0: memref<200x1000xf64, strided<[1000, 1]>>) {
  scf.forall ^l1 {count = 50, threaded = true, of_user = true} {
  ^bb0(%s1: i64 (>= 0, <= 49)):
    scf.for ^l0 {count = 4, of_user = true} {
    ^bb0(%s2: i64 (>= 0, <= 3)):
      %0 = affine.apply {expr = %s1 * 4 + %s2} : i64
      %s0 = affine.symbol %0 : i64 (>= 0, <= 199)
      linalg.generic %arg0, %arg0 {extents = [1000], maps = [[%s0, d0], [%s0, d0]], iterators = ["parallel"], combiners = [none], vector = 0} {
      ^bb0(%1: f64):
        %2 = np.sin %1 : f64
        linalg.yield %2
      }
      scf.yield {to = ^l0}
    }
    scf.yield {to = ^l1}
  }
  func.exit {exit = 3, kind = "return"}
}
