func.func @pack_panels(%arg0: memref<48x32xf64, strided<[32, 1]>>, %arg1: memref<32x32xf64, strided<[32, 1]>>) {
  %m0 = memref.alloc : memref<48x32xf64, strided<[32, 1]>>
  %m1 = memref.alloc : memref<4x32x8xf64, strided<[256, 8, 1]>>
  linalg.generic %arg1, %m1 {extents = [4, 32, 8], maps = [[d1, d0 * 8 + d2], [d0, d1, d2]], iterators = ["parallel", "parallel", "parallel"], combiners = [none], vector = 2} {
  ^bb0(%0: f64):
    linalg.yield %0
  }
  linalg.generic %arg0, %m1, %m0 {extents = [48, 4, 8, 32], maps = [[d0, d3], [d1, d3, d2], [d0, d1 * 8 + d2]], iterators = ["parallel", "parallel", "parallel", "reduction"], combiners = ["np.add"], vector = 2, scheduled = true} {
  ^bb0(%1: f64, %2: f64):
    %3 = np.multiply %1, %2 {contract = true} : f64
    linalg.yield %3
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
