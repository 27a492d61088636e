// Made from the records by frontends/cpp/declarations.py.
#pragma once
#pragma GCC system_header
PTOJAX_BUILTIN(set_flag)
PTOJAX_BUILTIN(wait_flag)
PTOJAX_BUILTIN(pipe_barrier)
PTOJAX_BUILTIN(get_buf)
PTOJAX_BUILTIN(rls_buf)
