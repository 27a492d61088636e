// Events and barriers between cores.
#pragma once
#pragma GCC system_header
#include <ptojax/events.hpp>

namespace pto {

template <SyncCoreType Among = SyncCoreType::AIVOnly>
void SYNCALL(PTOJAX_CALLER) { ptojax::tell<Among>("SYNCALL", line); }

}  // namespace pto
