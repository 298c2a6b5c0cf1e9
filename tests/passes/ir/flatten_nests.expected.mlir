func.func @flatten_nests(%arg0: memref<5x6x7xf64, strided<[42, 7, 1]>>) {
  %m0 = memref.alloc : memref<5x6x7xf64, strided<[42, 7, 1]>>
  %m1 = memref.reinterpret %arg0 {index = [0, 0, 0]} : memref<210xf64, strided<[1]>>
  %m2 = memref.reinterpret %m0 {index = [0, 0, 0]} : memref<210xf64, strided<[1]>>
  linalg.generic %m1, %m2 {extents = [210], maps = [[d0], [d0]], iterators = ["parallel"], combiners = [none], vector = 0} {
  ^bb0(%0: f64):
    %1 = np.add %0, %0 : f64
    linalg.yield %1
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
