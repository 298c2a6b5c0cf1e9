func.func @tile(%arg0: memref<1000x500xf64, strided<[500, 1]>>) {
  %m0 = memref.alloc : memref<1000x500xf64, strided<[500, 1]>>
  scf.forall ^l0 {count = 200, threaded = true} {
  ^bb0(%s0: i64 (>= 0, <= 199)):
    %m1 = memref.alloc : memref<5xf64, strided<[1]>>
    linalg.generic %arg0, %m1 {extents = [5, 500], maps = [[d0 + %s0 * 5, d1], [d0]], iterators = ["parallel", "reduction"], combiners = ["np.add"], vector = 1} {
    ^bb0(%0: f64):
      linalg.yield %0
    }
    linalg.generic %arg0, %m1, %m0 {extents = [5, 500], maps = [[d0 + %s0 * 5, d1], [d0], [d0 + %s0 * 5, d1]], iterators = ["parallel", "parallel"], combiners = [none], vector = 1} {
    ^bb0(%1: f64, %2: f64):
      %3 = np.divide %1, %2 : f64
      linalg.yield %3
    }
    scf.yield {to = ^l0}
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
