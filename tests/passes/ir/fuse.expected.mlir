func.func @fuse(%arg0: memref<100xf64, strided<[1]>>) {
  %0 = arith.constant {value = 2.0} : f64
  %m0 = memref.alloc : memref<100xf64, strided<[1]>>
  %1 = arith.constant {value = 3.0} : f64
  %m1 = memref.alloc : memref<100xf64, strided<[1]>>
  linalg.generic %arg0, %m0, %m1 {extents = [100], maps = [[d0], [d0], [d0]], iterators = ["parallel"], combiners = [none, none], vector = 0} {
  ^bb0(%2: f64):
    %3 = np.add %2, %0 : f64
    %4 = np.multiply %2, %1 : f64
    linalg.yield %3, %4
  }
  func.exit %m0, %m1 {exit = 3, kind = "return"}
}
