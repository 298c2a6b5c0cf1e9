func.func @order_loops(%arg0: memref<32x20x10xf64, strided<[1, 32, 640]>>) {
  %m0 = memref.alloc : memref<32x20x10xf64, strided<[1, 32, 640]>>
  linalg.generic %arg0, %m0 {extents = [10, 20, 32], maps = [[d2, d1, d0], [d2, d1, d0]], iterators = ["parallel", "parallel", "parallel"], combiners = [none], vector = 2} {
  ^bb0(%0: f64):
    %1 = np.add %0, %0 : f64
    linalg.yield %1
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
