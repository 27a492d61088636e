// An Event is a flag between the pipes of two instructions, with an id that it picks itself.
#pragma once
#pragma GCC system_header
#include <ptojax/pipes.hpp>

#define EVENT_ID_MAX 8

namespace ptojax {

// A build that orders the pipes itself ignores all that is in this file.
#ifdef __PTO_AUTO__
constexpr bool HEEDS_EVENTS = false;
#else
constexpr bool HEEDS_EVENTS = true;
#endif

template <class... Operands>
void synchronise(const char* name, Line line, const Operands&... given) {
    if constexpr (HEEDS_EVENTS) tell(name, line, given...);
}

}  // namespace ptojax

namespace pto {

// What an intrinsic returns. Assigning it to an Event sets that event's flag.
struct RecordEvent {
    ptojax::Line line;
    RecordEvent(PTOJAX_CALLER) : line(line) {}
};

template <pipe_t From, pipe_t To>
struct EventIdCounter {
    static event_t GetNextId() { return event_t(taken++ % EVENT_ID_MAX); }
    static event_t PeekNextId() { return event_t(taken % EVENT_ID_MAX); }
    static void Reset() { taken = 0; }

private:
    static inline unsigned taken = 0;
};

template <Op Source, Op Destination, bool PicksId = true, event_t Id = EVENT_ID0>
struct Event {
    static constexpr Op srcOp = Source, dstOp = Destination;
    static constexpr pipe_t srcPipe = ptojax::pipe_of(Source), dstPipe = ptojax::pipe_of(Destination);
    const event_t token = PicksId ? EventIdCounter<srcPipe, dstPipe>::GetNextId() : Id;

    Event() = default;
    Event(RecordEvent done) { Record(done.line); }
    Event& operator=(RecordEvent done) { return Record(done.line); }

    // One between a cube and its vector cores is given its id at each use. Without links, its destination counts too.
    static constexpr bool IsCrossCore =
        (Source == Op::TMOV_A2V && (PTOJAX_HAS_LINKS || dstPipe == PIPE_V)) ||
        ((Source == Op::TMOV_V2M || Source == Op::TEXTRACT_V2M) && (PTOJAX_HAS_LINKS || dstPipe == PIPE_MTE1));
    static constexpr bool ptojax_needs_id = IsCrossCore && ptojax::HEEDS_EVENTS;
    static_assert(!(ptojax_needs_id && PicksId), "an Event between cores cannot pick its id; give false as its third argument");

    Event& InitAddr(uint64_t) {
        static_assert(IsCrossCore || PTOJAX_HAS_LINKS || !ptojax::HEEDS_EVENTS, "InitAddr is for an Event between cores");
        return *this;
    }
    template <int Between = -1>
    Event& Init(PTOJAX_CALLER) { return Record<Between>(line); }
    template <int Between = -1>
    Event& Record(PTOJAX_CALLER) {
        static_assert(!ptojax_needs_id || Between >= 0, "an Event between cores takes its id, as in Record<3>()");
        if constexpr (IsCrossCore && Between >= 0) ptojax::synchronise("record_between", line, Between);
        else ptojax::synchronise("Record", line, srcPipe, dstPipe, token);
        return *this;
    }
    template <int Between = -1>
    const Event& Wait(PTOJAX_CALLER) const {
        static_assert(!ptojax_needs_id || Between >= 0, "an Event between cores takes its id, as in Wait<3>()");
        if constexpr (IsCrossCore && Between >= 0) ptojax::synchronise("wait_between", line, dstPipe, Between);
        else ptojax::synchronise("Wait", line, srcPipe, dstPipe, token);
        return *this;
    }

    // As an operand, it is waited for.
    ptojax::Operand ptojax_describe(ptojax::Line line) const { return Wait(line), ptojax::Operand{}; }
};

template <class T>
struct is_event : std::false_type {};
template <Op Source, Op Destination, bool PicksId, event_t Id>
struct is_event<Event<Source, Destination, PicksId, Id>> : std::true_type {};
template <class... Types>
constexpr bool all_events_v = (is_event<Types>::value && ...);

#define TSYNC_IMPL TSYNC
template <Op Instruction>
void TSYNC(PTOJAX_CALLER) { ptojax::synchronise("TSYNC", line, ptojax::pipe_of(Instruction)); }
inline void TSYNC() {}
template <class... Events>
void TSYNC(ptojax::First first, const Events&... rest) { (rest.Wait(first.line), ...); }
template <class... Events>
void WaitAllEvents(const Events&... events) { TSYNC(events...); }

template <pipe_t From, pipe_t To>
void PtoSetWaitFlag(event_t set = EVENT_ID0, event_t awaited = EVENT_ID0, PTOJAX_CALLER) {
    ptojax::synchronise("set_flag", line, From, To, set);
    ptojax::synchronise("wait_flag", line, From, To, awaited);
}

}  // namespace pto
