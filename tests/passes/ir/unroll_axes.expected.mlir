func.func @unroll_axes(%arg0: memref<100x3xf64, strided<[3, 1]>>, %arg1: memref<3xf64, strided<[1]>>) {
  %m0 = memref.alloc : memref<100x3xf64, strided<[3, 1]>>
  linalg.generic %arg0, %arg1, %arg0, %arg1, %arg0, %arg1, %m0, %m0, %m0 {extents = [100], maps = [[d0, 0], [0], [d0, 1], [1], [d0, 2], [2], [d0, 0], [d0, 1], [d0, 2]], iterators = ["parallel"], combiners = [none, none, none], vector = 0} {
  ^bb0(%0: f64, %1: f64, %2: f64, %3: f64, %4: f64, %5: f64):
    %6 = np.multiply %0, %1 : f64
    %7 = np.multiply %2, %3 : f64
    %8 = np.multiply %4, %5 : f64
    linalg.yield %6, %7, %8
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
