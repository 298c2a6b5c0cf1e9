// passes: pack_panels
// The shared operand of a product is packed into panels.
func.func @pack_panels(%arg0: memref<48x32xf64, strided<[32, 1]>>, %arg1: memref<32x32xf64, strided<[32, 1]>>) {
  %m0 = memref.alloc : memref<48x32xf64, strided<[32, 1]>>
  linalg.generic %arg0, %arg1, %m0 {extents = [48, 32, 32], maps = [[d0, d2], [d2, d1], [d0, d1]], iterators = ["parallel", "parallel", "reduction"], combiners = ["np.add"], vector = 2} {
  ^bb0(%0: f64, %1: f64):
    %2 = np.multiply %0, %1 {contract = true} : f64
    linalg.yield %2
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
