// The merge of several lists, which tells the kernel how many records it took from each.
#pragma once
#pragma GCC system_header

namespace pto {

constexpr int BLOCK_NUM = 4;  // the blocks that TMRGSORT merges together

struct MrgSortExecutedNumList {
    uint16_t mrgSortList0, mrgSortList1, mrgSortList2, mrgSortList3;
};

template <class... Lists>
constexpr uint32_t GETMRGSORTTMPSIZE() { return (Lists::Cols + ...); }

#define PTOJAX_MERGE(...) \
    template <class, class, __VA_ARGS__, bool Exhausted, class... Rest> \
    RecordEvent TMRGSORT(ptojax::First dst, MrgSortExecutedNumList& executed, const Rest&... rest) { \
        if constexpr (Exhausted) \
            executed = ptojax::ask<MrgSortExecutedNumList, true>("TMRGSORT_LISTS", dst.line, dst.operand, rest...); \
        else \
            ptojax::tell<false>("TMRGSORT_LISTS", dst.line, dst.operand, rest...); \
        return dst.line; \
    }
PTOJAX_MERGE(class, class)
PTOJAX_MERGE(class, class, class)
PTOJAX_MERGE(class, class, class, class)

}  // namespace pto
