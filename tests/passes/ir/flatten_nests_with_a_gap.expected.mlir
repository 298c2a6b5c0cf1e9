func.func @flatten_nests_with_a_gap(%arg0: memref<5x6x32xf64, strided<[240, 40, 1]>>) {
  %m0 = memref.alloc : memref<5x6x32xf64, strided<[192, 32, 1]>>
  %m1 = memref.reinterpret %arg0 {index = [0, 0, 0]} : memref<1192xf64, strided<[1]>>
  %m2 = memref.reinterpret %m0 {index = [0, 0, 0]} : memref<960xf64, strided<[1]>>
  linalg.generic %m1, %m2 {extents = [30, 32], maps = [[d0 * 40 + d1], [d0 * 32 + d1]], iterators = ["parallel", "parallel"], combiners = [none], vector = 1} {
  ^bb0(%0: f64):
    %1 = np.add %0, %0 : f64
    linalg.yield %1
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
