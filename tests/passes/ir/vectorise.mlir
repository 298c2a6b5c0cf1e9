// passes: vectorise
// Whole registers, then a tail that touches only the elements that exist.
func.func @vectorise(%arg0: memref<1027xf64, strided<[1]>>) {
  %m0 = memref.alloc : memref<1027xf64, strided<[1]>>
  linalg.generic %arg0, %m0 {extents = [1027], maps = [[d0], [d0]], iterators = ["parallel"], combiners = [none], vector = 0} {
  ^bb0(%0: f64):
    %1 = np.add %0, %0 : f64
    linalg.yield %1
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
