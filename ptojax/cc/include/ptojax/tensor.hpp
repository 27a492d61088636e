// A global tensor is a pointer, five sizes and five strides.
#pragma once
#pragma GCC system_header
#include <pto/common/constants.hpp>

namespace ptojax {

// Those of `fixed` that are DYNAMIC come from `given`, which has either one for each of them or one for each axis.
template <int Axes, class... Given>
constexpr void fill_dynamic(int64_t (&sizes)[Axes], const int64_t (&fixed)[Axes], Given... given) {
    const int64_t numbers[] = {static_cast<int64_t>(given)..., 1};
    for (int axis = 0, next = 0; axis < Axes; ++axis) {
        sizes[axis] = fixed[axis] != pto::DYNAMIC ? fixed[axis] : numbers[sizeof...(given) == Axes ? axis : next];
        next += fixed[axis] == pto::DYNAMIC && next < int(sizeof...(given));
    }
}

}  // namespace ptojax

#define PTOJAX_FIVE_SIZES(Name, member) \
    template <int64_t A = DYNAMIC, int64_t B = DYNAMIC, int64_t C = DYNAMIC, int64_t D = DYNAMIC, int64_t E = DYNAMIC> \
    struct Name { \
        static constexpr int64_t static##Name[5] = {A, B, C, D, E}; \
        int64_t member[5]; \
        Name() { ptojax::fill_dynamic(member, static##Name); } \
        Name(int64_t a) { take(a); } \
        Name(int64_t a, int64_t b) { take(a, b); } \
        Name(int64_t a, int64_t b, int64_t c) { take(a, b, c); } \
        Name(int64_t a, int64_t b, int64_t c, int64_t d) { take(a, b, c, d); } \
        Name(int64_t a, int64_t b, int64_t c, int64_t d, int64_t e) { ptojax::fill_dynamic(member, static##Name, a, b, c, d, e); } \
    private: \
        template <class... Given> \
        void take(Given... given) { \
            static_assert(sizeof...(given) == (A == DYNAMIC) + (B == DYNAMIC) + (C == DYNAMIC) + (D == DYNAMIC) + (E == DYNAMIC), \
                          "a " #Name " takes five numbers, or one for each that is DYNAMIC"); \
            ptojax::fill_dynamic(member, static##Name, given...); \
        } \
    };

namespace pto {

PTOJAX_FIVE_SIZES(Shape, shape)
PTOJAX_FIVE_SIZES(Stride, stride)

template <class T>
using remove_gm_t = std::remove_cv_t<T>;

template <class Element, class Sizes, class Steps, Layout Arrangement = Layout::ND>
struct GlobalTensor {
    using DType = Element;
    using RawDType = remove_gm_t<Element>;
    using Shape = Sizes;
    using Stride = Steps;
    static constexpr Layout layout = Arrangement;
    static constexpr auto& staticShape = Shape::staticShape;
    static constexpr auto& staticStride = Stride::staticStride;
    static inline const Shape defaultShape;
    static inline const Stride defaultStride;

    GlobalTensor(Element* data = nullptr, const Shape& shape = {}, const Stride& stride = {})
        : ptojax_address(data), sizes(shape), steps(stride) {}

    Element* data() const { return ptojax_address; }
    int64_t GetShape(int axis) const { return unsigned(axis) < 5 ? sizes.shape[axis] : -1; }
    int64_t GetStride(int axis) const { return unsigned(axis) < 5 ? steps.stride[axis] : -1; }
    template <int Axis>
    static constexpr int64_t GetShape() {
        static_assert(staticShape[Axis] != DYNAMIC, "a size that is DYNAMIC is read with GetShape(axis)");
        return staticShape[Axis];
    }
    template <int Axis>
    static constexpr int64_t GetStride() {
        static_assert(staticStride[Axis] != DYNAMIC, "a stride that is DYNAMIC is read with GetStride(axis)");
        return staticStride[Axis];
    }
    template <int... Axes, class... Given>
    void SetShape(Given... given) {
        static_assert(((staticShape[Axes] == DYNAMIC) && ...), "only a size that is DYNAMIC can be set");
        ((sizes.shape[Axes] = given), ...);
    }
    template <int... Axes, class... Given>
    void SetStride(Given... given) {
        static_assert(((staticStride[Axes] == DYNAMIC) && ...), "only a stride that is DYNAMIC can be set");
        ((steps.stride[Axes] = given), ...);
    }

    ptojax::Operand ptojax_describe(ptojax::Line) const {
        const int64_t *n = sizes.shape, *s = steps.stride;
        return {"tensor", ptojax::type_name<RawDType>(), 12,
                {reinterpret_cast<int64_t>(ptojax_address), int(layout), n[0], n[1], n[2], n[3], n[4], s[0], s[1], s[2], s[3], s[4]}};
    }

    Element* ptojax_address;

private:
    Shape sizes;
    Stride steps;
};

template <class T>
struct is_global : std::false_type {};
template <class Element, class Sizes, class Steps, Layout Arrangement>
struct is_global<GlobalTensor<Element, Sizes, Steps, Arrangement>> : std::true_type {};
template <class T>
constexpr bool is_global_data_v = is_global<T>::value;

}  // namespace pto

namespace ptojax {

// The five sizes and strides of a matrix that lies densely in one layout.
struct Dense {
    int64_t shape[5], stride[5];

    static constexpr int64_t times(int64_t a, int64_t b) { return a == pto::DYNAMIC || b == pto::DYNAMIC ? pto::DYNAMIC : a * b; }
    static constexpr int64_t over(int64_t a, int64_t b) { return a == pto::DYNAMIC ? a : a / b; }
    static constexpr bool divides(int64_t b, int64_t a) { return a == pto::DYNAMIC || a % b == 0; }

    static constexpr bool is_whole(pto::Layout layout, int64_t rows, int64_t cols, int64_t element_bytes, bool is_shape) {
        using L = pto::Layout;
        switch (layout) {
            case L::NZ: return divides(16, rows) && divides(pto::C0_SIZE_BYTE / element_bytes, cols);
            case L::MX_A_ND: case L::MX_A_DN: case L::MX_A_ZZ: return !is_shape || divides(2, cols);
            case L::MX_B_ND: case L::MX_B_DN: case L::MX_B_NN: return !is_shape || divides(2, rows);
            default: return true;
        }
    }

    static constexpr Dense of(pto::Layout layout, int64_t rows, int64_t cols, int64_t element_bytes) {
        using L = pto::Layout;
        const int64_t all = times(rows, cols), run = pto::C0_SIZE_BYTE / element_bytes;
        switch (layout) {
            case L::ND: return {{1, 1, 1, rows, cols}, {all, all, all, cols, 1}};
            case L::DN: return {{1, 1, 1, rows, cols}, {all, all, all, 1, rows}};
            case L::NZ: return {{1, over(cols, run), over(rows, 16), 16, run}, {all, times(rows, run), 16 * run, run, 1}};
            case L::MX_A_ND: return {{1, 1, rows, over(cols, 2), 2}, {all, all, cols, 2, 1}};
            case L::MX_A_DN: return {{1, 1, over(cols, 2), rows, 2}, {all, all, times(rows, 2), 2, 1}};
            case L::MX_A_ZZ: return {{1, over(rows, 16), over(cols, 2), 16, 2}, {all, times(cols, 16), 32, 2, 1}};
            case L::MX_B_ND: return {{1, 1, over(rows, 2), cols, 2}, {all, all, times(cols, 2), 2, 1}};
            case L::MX_B_DN: return {{1, 1, cols, over(rows, 2), 2}, {all, all, rows, 2, 1}};
            case L::MX_B_NN: return {{1, over(cols, 16), over(rows, 2), 16, 2}, {all, times(rows, 16), 32, 2, 1}};
            case L::HIF4_A_ZZ: return {{1, over(rows, 16), cols, 16, 4}, {all, times(cols, 16), 64, 4, 1}};
            case L::HIF4_B_NN: return {{1, over(cols, 16), rows, 16, 4}, {all, times(rows, 16), 64, 4, 1}};
            default: return {};
        }
    }
};

template <class T, int64_t Rows, int64_t Cols, pto::Layout Arrangement>
constexpr Dense dense = Dense::of(Arrangement, Rows, Cols, sizeof(T));

}  // namespace ptojax

#define PTOJAX_EACH(sizes) sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]
#define PTOJAX_OF_MATRIX(Name, Base, member, is_shape) \
    template <class T, int64_t Rows = DYNAMIC, int64_t Cols = DYNAMIC, Layout Arrangement = Layout::ND> \
    struct Name : Base<PTOJAX_EACH((ptojax::dense<T, Rows, Cols, Arrangement>.member))> { \
        static_assert(ptojax::dense<T, Rows, Cols, Arrangement>.shape[0], #Name " does not have this layout"); \
        static_assert(ptojax::Dense::is_whole(Arrangement, Rows, Cols, sizeof(T), is_shape), #Name " takes whole fractals, and scales in pairs"); \
        using Parent = Base<PTOJAX_EACH((ptojax::dense<T, Rows, Cols, Arrangement>.member))>; \
        static constexpr int C0Size = ptojax::dense<T, Rows, Cols, Arrangement>.shape[4]; \
        using Parent::Parent; \
        Name() = default; \
        Name(int64_t rows, int64_t cols) : Parent(PTOJAX_EACH(ptojax::Dense::of(Arrangement, rows, cols, sizeof(T)).member)) {} \
    };

namespace pto {
PTOJAX_OF_MATRIX(TileShape2D, Shape, shape, true)
PTOJAX_OF_MATRIX(BaseShape2D, Stride, stride, false)
}  // namespace pto
