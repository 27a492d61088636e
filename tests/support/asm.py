"""Small programs in the assembler's dialect."""

import numpy as np

X = np.arange(-20, 52, dtype=np.float32).reshape(9, 8)

# Both tile-type syntaxes, a dynamic valid size, a loop with a tail, flags, attributes and locations.
LEAKY = """\
#here = loc("leaky.py":3:1)
!rows = !pto.tile_buf<vec, 4x8xf32, valid=?x8>
module attributes {pto.target_arch = "a3"} {
  func.func @leaky(%x: !pto.ptr<f32>, %out: !pto.ptr<f32, gm>, %n: index, %slope: f32) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %c8 = arith.constant 8 : index
    %all = pto.make_tensor_view %x, shape = [%n, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
    %into = pto.make_tensor_view %out, shape = [%n, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
    scf.for %top = %c0 to %n step %c4 {
      %left = arith.subi %n, %top : index  // rows to go
      %rows = arith.minsi %left, %c4 : index
      %a = pto.alloc_tile valid_row = %rows : !rows
      %b = pto.alloc_tile valid_row = %rows : !pto.tile_buf<loc=vec, dtype=f32, rows=4, cols=8, v_row=?, v_col=8,
          blayout=row_major, slayout=none_box, fractal=512, pad=0> loc(#here)
      %from = pto.partition_view %all, offsets = [%top, %c0], sizes = [%rows, %c8]
          : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x8xf32>
      %to = pto.partition_view %into, offsets = [%top, %c0], sizes = [%rows, %c8]
          : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x8xf32>
      pto.tload ins(%from : !pto.partition_tensor_view<?x8xf32>) outs(%a : !rows)
      pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID1>]
      pto.wait_flag[#pto.pipe<PIPE_MTE2>, #pto.pipe<PIPE_V>, #pto.event<EVENT_ID1>]
      pto.tmuls ins(%a, %slope : !rows, f32) outs(%b : !rows)
      pto.tmax ins(%a, %b : !rows, !rows) outs(%b : !rows)
      pto.barrier <PIPE_ALL>
      pto.tstore ins(%b : !rows) outs(%to : !pto.partition_tensor_view<?x8xf32>)
    }
    return
  }
}
"""

# Scalar code: iter_args, while, if with results, a call, scalar loads and stores, the block index.
COLLATZ = """\
func.func private @step(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %three = arith.constant 3 : i32
  %bit = arith.remsi %n, %two : i32
  %odd = arith.cmpi eq, %bit, %one : i32
  %next = scf.if %odd -> (i32) {
    %triple = arith.muli %n, %three : i32
    %more = arith.addi %triple, %one : i32
    scf.yield %more : i32
  } else {
    %half = arith.divsi %n, %two : i32
    scf.yield %half : i32
  }
  return %next : i32
}
func.func @collatz(%starts: !pto.ptr<i32>, %steps: !pto.ptr<i32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %block = pto.get_block_idx
  %core = arith.index_cast %block : i64 to index
  %first = arith.muli %core, %c2 : index
  %total = scf.for %i = %c0 to %c2 step %c1 iter_args(%sum = %zero) -> (i32) {
    %at = arith.addi %first, %i : index
    %start = pto.load_scalar %starts[%at] : !pto.ptr<i32> -> i32
    %r:2 = scf.while (%n = %start, %count = %sum) : (i32, i32) -> (i32, i32) {
      %goes_on = arith.cmpi sgt, %n, %one : i32
      scf.condition(%goes_on) %n, %count : i32, i32
    } do {
    ^bb0(%m: i32, %k: i32):
      %after = func.call @step(%m) : (i32) -> i32
      %plus = arith.addi %k, %one : i32
      scf.yield %after, %plus : i32, i32
    }
    scf.yield %r#1 : i32
  }
  pto.store_scalar %total, %steps[%core] : !pto.ptr<i32>, i32
  return
}
"""

# The cube squares each of three matrices, and each vector core adds 1 to half the rows.
QUEUED = """\
!mat = !pto.tile_buf<mat, 16x16xf16, blayout=col_major, slayout=row_major>
!left = !pto.tile_buf<left, 16x16xf16, blayout=col_major, slayout=row_major>
!right = !pto.tile_buf<right, 16x16xf16, blayout=row_major, slayout=col_major>
!acc = !pto.tile_buf<acc, 16x16xf32, blayout=col_major, slayout=row_major, fractal=1024>
!half = !pto.tile_buf<vec, 8x16xf32>
module attributes {pto.target_arch = "a5"} {
  func.func @square(%a: !pto.ptr<f16>, %out: !pto.ptr<f32>) attributes {pto.kernel_kind = #pto.kernel_kind<cube>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c16 = arith.constant 16 : index
    %c48 = arith.constant 48 : index
    %buffer = pto.import_reserved_buffer {name = "fifo", peer_func = @finish} -> i32
    pto.aic_initialize_pipe {dir_mask = 1, slot_size = 1024, slot_num = 2} (c2v_consumer_buf = %buffer : i32)
    %view = pto.make_tensor_view %a, shape = [%c48, %c16], strides = [%c16, %c1] : !pto.tensor_view<?x?xf16>
    %m = pto.alloc_tile : !mat
    %l = pto.alloc_tile : !left
    %r = pto.alloc_tile : !right
    %p = pto.alloc_tile : !acc
    scf.for %top = %c0 to %c48 step %c16 {
      %w = pto.partition_view %view, offsets = [%top, %c0], sizes = [%c16, %c16] : !pto.partition_tensor_view<16x16xf16>
      pto.tload ins(%w : !pto.partition_tensor_view<16x16xf16>) outs(%m : !mat)
      pto.tmov ins(%m : !mat) outs(%l : !left)
      pto.tmov ins(%m : !mat) outs(%r : !right)
      pto.tmatmul ins(%l, %r : !left, !right) outs(%p : !acc)
      pto.tpush_to_aiv(%p : !acc) {split = 1}
    }
    return
  }
  func.func @finish(%a: !pto.ptr<f16>, %out: !pto.ptr<f32>, %sub: i32)
      attributes {pto.kernel_kind = #pto.kernel_kind<vector>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %c16 = arith.constant 16 : index
    %c48 = arith.constant 48 : index
    %one = arith.constant 1.0 : f32
    %buffer = pto.reserve_buffer {name = "fifo", size = 2048, location = #pto.address_space<vec>, auto = true} -> i32
    pto.aiv_initialize_pipe {dir_mask = 1, slot_size = 1024, slot_num = 2} (c2v_consumer_buf = %buffer : i32)
    %view = pto.make_tensor_view %out, shape = [%c48, %c16], strides = [%c16, %c1] : !pto.tensor_view<?x?xf32>
    %index = arith.index_cast %sub : i32 to index
    %first = arith.muli %index, %c8 : index
    scf.for %top = %first to %c48 step %c16 {
      %t = pto.tpop_from_aic {split = 1} -> !half
      pto.tadds ins(%t, %one : !half, f32) outs(%t : !half)
      %w = pto.partition_view %view, offsets = [%top, %c0], sizes = [%c8, %c16] : !pto.partition_tensor_view<8x16xf32>
      pto.tstore ins(%t : !half) outs(%w : !pto.partition_tensor_view<8x16xf32>)
      pto.tfree_from_aic {split = 1}
    }
    return
  }
}
"""
SQUARES = (np.arange(768) % 7 - 3).astype(np.float16).reshape(3, 16, 16)


def leaky(x, slope):
    return np.maximum(x, x * np.float32(slope))
