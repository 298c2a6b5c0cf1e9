func.func @to_linalg(%arg0: memref<100xf64, strided<[1]>>, %arg1: memref<100xf64, strided<[1]>>) {
  %m0 = memref.alloc : memref<100xf64, strided<[1]>>
  linalg.generic %arg0, %arg1, %m0 {extents = [100], maps = [[d0], [d0], [d0]], iterators = ["parallel"], combiners = [none], vector = 0} {
  ^bb0(%0: f64, %1: f64):
    %2 = np.multiply %0, %1 : f64
    %3 = np.exp %2 : f64
    %4 = np.add %3, %0 : f64
    linalg.yield %4
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
