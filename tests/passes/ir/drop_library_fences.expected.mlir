func.func @drop_library_fences(%arg0: f64) attributes {unfenced = true} {
  %0 = func.take_flags {is_ours = false} : i64
  %1 = np.multiply %arg0, %arg0 : f64
  func.restore_flags %0 {ignored = 1}
  func.exit %1 {exit = 3, kind = "return"}
}
