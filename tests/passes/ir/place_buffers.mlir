// passes: place_buffers
// A small temporary goes on the stack.
func.func @place_buffers(%arg0: memref<17xf64, strided<[1]>>) {
  %0 = arith.constant {value = 3.0} : f64
  %m0 = memref.alloc {written_back = true} : memref<16xf64, strided<[1]>>
  scf.for ^l0 {count = 2} {
  ^bb0(%s0: i64 (>= 0, <= 1)):
    %1 = vector.load %arg0 {index = [%s0 * 8], count = 8, stride = 1, skip = 0} : vector<8xf64>
    %2 = arith.constant {value = 3.0} : vector<8xf64>
    %3 = arith.mulf %1, %2 : vector<8xf64>
    vector.store %3, %m0 {index = [%s0 * 8], count = 8, stride = 1, skip = 0}
    scf.yield {to = ^l0}
  }
  scf.for ^l1 {count = 2} {
  ^bb0(%s1: i64 (>= 0, <= 1)):
    %4 = vector.load %m0 {index = [%s1 * 8], count = 8, stride = 1, skip = 0} : vector<8xf64>
    vector.store %4, %arg0 {index = [%s1 * 8 + 1], count = 8, stride = 1, skip = 0}
    scf.yield {to = ^l1}
  }
  func.exit {exit = 3, kind = "return"}
}
