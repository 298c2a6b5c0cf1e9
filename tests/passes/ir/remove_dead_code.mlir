// passes: remove_dead_code
// The unused exponential goes.
func.func @remove_dead_code(%arg0: memref<100xf64, strided<[1]>>) {
  %0 = tensor.read %arg0 {index = [d0]} : tensor<100xf64>
  %1 = np.exp %0 : tensor<100xf64>
  %m0 = memref.alloc : memref<100xf64, strided<[1]>>
  %2 = np.add %0, %0 : tensor<100xf64>
  %m1 = memref.alloc : memref<100xf64, strided<[1]>>
  tensor.write %2, %m1 {index = [d0]}
  func.exit %m1 {exit = 3, kind = "return"}
}
