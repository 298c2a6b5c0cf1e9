// passes: unroll_axes
// Three channels become three outputs of one loop.
func.func @unroll_axes(%arg0: memref<100x3xf64, strided<[3, 1]>>, %arg1: memref<3xf64, strided<[1]>>) {
  %m0 = memref.alloc : memref<100x3xf64, strided<[3, 1]>>
  linalg.generic %arg0, %arg1, %m0 {extents = [100, 3], maps = [[d0, d1], [d1], [d0, d1]], iterators = ["parallel", "parallel"], combiners = [none], vector = 1} {
  ^bb0(%0: f64, %1: f64):
    %2 = np.multiply %0, %1 : f64
    linalg.yield %2
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
