func.func @pack_operands(%arg0: memref<50x100xf64, strided<[100, 1]>>, %arg1: memref<100xf64, strided<[7]>>) {
  %m0 = memref.alloc : memref<50x100xf64, strided<[100, 1]>>
  %m1 = memref.alloc : memref<100xf64, strided<[1]>>
  linalg.generic %arg1, %m1 {extents = [100], maps = [[d0], [d0]], iterators = ["parallel"], combiners = [none]} {
  ^bb0(%0: f64):
    linalg.yield %0
  }
  linalg.generic %arg0, %m1, %m0 {extents = [50, 100], maps = [[d0, d1], [d1], [d0, d1]], iterators = ["parallel", "parallel"], combiners = [none], vector = 1} {
  ^bb0(%1: f64, %2: f64):
    %3 = np.multiply %1, %2 : f64
    linalg.yield %3
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
