// Stands before every source: what the vendor's compiler has built in, even for the host.
#pragma once
#pragma GCC system_header
#ifdef __cplusplus
#include <ptojax/numbers.hpp>
#ifndef __FLT16_MAX__
#define _Float16 half
#endif
#ifndef __ARM_FP16_FORMAT_IEEE
#define __fp16 _Float16
#endif
#endif
