// passes: lower_matmuls
// A small product becomes a sum of products.
func.func @lower_matmuls(%arg0: memref<5x5xf64, strided<[5, 1]>>, %arg1: memref<5x5xf64, strided<[5, 1]>>) {
  %m0 = memref.alloc : memref<5x5xf64, strided<[5, 1]>>
  tensor.matmul %arg0, %arg1, %m0 {maps = [[d0, d1], [d0, d1], [d0, d1]], extents = [5, 5, 5]}
  func.exit %m0 {exit = 3, kind = "return"}
}
