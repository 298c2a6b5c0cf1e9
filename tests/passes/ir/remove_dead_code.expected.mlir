func.func @remove_dead_code(%arg0: memref<100xf64, strided<[1]>>) {
  %0 = tensor.read %arg0 {index = [d0]} : tensor<100xf64>
  %1 = np.add %0, %0 : tensor<100xf64>
  %m0 = memref.alloc : memref<100xf64, strided<[1]>>
  tensor.write %1, %m0 {index = [d0]}
  func.exit %m0 {exit = 3, kind = "return"}
}
