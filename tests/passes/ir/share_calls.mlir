// passes: share_calls
// Many rows to sort get threads, and a few do not.
func.func @share_calls(%arg0: memref<1000x64xf64, strided<[64, 1]>>) {
  %0 = native.call %arg0 {of = "sort", symbol = "sort", convention = "sort", reads = 0, batches = [1000], strides = [64], sizes = [64], flag = 0, may_raise = false, cycles = 900} : i64
  %1 = native.call %arg0 {of = "sort", symbol = "sort", convention = "sort", reads = 0, batches = [10], strides = [64], sizes = [64], flag = 0, may_raise = false, cycles = 900} : i64
  func.exit {exit = 3, kind = "return"}
}
