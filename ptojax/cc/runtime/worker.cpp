// The program around a kernel. It runs one core at a time, and tells frontends/cpp/worker.py what that core does.
//
// A message is fields with 0x1f between them and 0x1e after them: a name, a file, a line, how many operands are
// template arguments, and the operands. Where only the stack knows the line, the file is empty and the line is a list
// of return addresses.
#include <fenv.h>
#include <link.h>
#include <ptojax/core.hpp>
#include <signal.h>
#include <stdlib.h>
#include <strings.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "scopes.hpp"
#include "stream.hpp"

extern "C" char __data_start[], _end[];

namespace {

using ptojax::Operand;
constexpr int SOCKET = 0, DEEPEST_BLAME = 12, MOST_PAGES = 1 << 14, TICKS_A_SECOND = 10;
constexpr size_t BATCH = 1 << 15, LONGEST_MESSAGE = 1 << 15;

struct Entry {
    const char* key;
    void (*run)(const char*);
    Entry* next;
};

struct Start {
    ptojax_core_t core;
    uint64_t patience_in_ms, watches_floats, key_size, arguments_size;
};

struct Stack {
    uintptr_t returns[DEEPEST_BLAME];
    int depth;
};

// A store that the kernel's code has announced. Its page is read-only until the store comes.
struct Store {
    uintptr_t address;
    size_t size;
    Stack stack;
    volatile bool has_come;
};

// The bytes of a tile that came with the answer to a GetValue, as they follow its element. Those from `next` to `end`
// may still be read without waiting. They serve only in rising order, so a core that polls keeps asking.
struct Ahead {
    uint64_t start, next, end;
    char bytes[4096];
};

// It lies on the heap, as all static data is reset for each core.
struct State {
    Start start;
    Store store;
    Ahead ahead;
    uintptr_t stack_top, program_base;
    size_t used, pages;
    volatile uint64_t silent_ticks;
    Scopes scopes;
    bool holds_calls;
    char out[BATCH + LONGEST_MESSAGE];
};

State* state;
Entry* entries;
uint64_t tiles;
volatile bool is_late;

void flush() {
    if (!send_all(SOCKET, state->out, state->used)) _exit(0);
    state->used = 0;
}

char* put(char* end, const char* text) { return stpcpy(end, text); }

char* put(char* end, int64_t number) {
    char digits[20], *first = digits + sizeof digits;
    for (uint64_t rest = number < 0 ? -uint64_t(number) : number; rest || first == digits + sizeof digits; rest /= 10)
        *--first = '0' + rest % 10;
    *end++ = ' ';
    if (number < 0) *end++ = '-';
    while (first < digits + sizeof digits) *end++ = *first++;
    return end;
}

void post(const char* name, ptojax::Line line, const Stack* stack, const Operand* operands, int count, int options) {
    if (state->start.watches_floats && fetestexcept(FE_INVALID)) name = "computed";
    char* end = put(put(put(put(state->out + state->used, name), "\x1f"), line.file), "\x1f");
    for (int i = 0; stack && i < stack->depth; ++i) end = put(end, stack->returns[i] - state->program_base);
    end = put(put(stack ? end : put(end, line.number), "\x1f"), options);
    for (const Operand* operand = operands; operand < operands + count; ++operand) {
        if (!operand->sort) continue;
        end = put(put(put(put(end, "\x1f"), operand->sort), " "), operand->type);
        for (int i = 0; i < operand->count; ++i) end = put(end, operand->words[i]);
    }
    state->used = put(end, "\x1e") - state->out;
    state->silent_ticks = 0, is_late = false, state->ahead.end = 0;
    if (state->used >= BATCH) flush();
}

void post(const char* name, const Stack& stack, int64_t a = 0, int64_t b = 0, int64_t c = 0) {
    const Operand numbers{"numbers", "u64", 3, {a, b, c}};
    post(name, {"", 0}, &stack, &numbers, 1, 0);
}

// Kernels are compiled with frame pointers. A return address is moved back into its call.
Stack stack_from(uintptr_t frame, uintptr_t lowest, uintptr_t instruction = 0) {
    Stack stack{{instruction}, instruction != 0};
    while (stack.depth < DEEPEST_BLAME && frame >= lowest && frame < state->stack_top && frame % 8 == 0) {
        const uintptr_t* saved = reinterpret_cast<uintptr_t*>(frame);
        stack.returns[stack.depth++] = saved[1] - 1;
        lowest = frame + 1, frame = saved[0];
    }
    return stack;
}

#define CALLERS() stack_from(uintptr_t(__builtin_frame_address(0)), 0)

[[noreturn]] void fail(const char* fault, const Stack& stack, uintptr_t address = 0) {
    if (!state) abort();
    post(fault, stack, address);
    fflush(stdout);
    flush();
    _exit(1);
}

// ---- Memory that the kernel's own code reads and writes

bool is_simulated(const void* pointer) { return uintptr_t(pointer) - ptojax::GLOBAL < ptojax::ARENA_END - ptojax::GLOBAL; }

void allow(uintptr_t address, size_t size, int access) {
    const uintptr_t page = getpagesize();
    for (uintptr_t at = address / page * page; at < address + size; at += page) {
        if (!mprotect(reinterpret_cast<void*>(at), page, access)) continue;
        mmap(reinterpret_cast<void*>(at), page, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        ++state->pages;
    }
}

// The largest aligned piece that starts there.
size_t piece(uintptr_t address, size_t size) {
    size_t bytes = 8;
    while (bytes > size || address % bytes) bytes /= 2;
    return bytes;
}

void post_stores(uintptr_t address, const char* from, size_t size, const Stack& stack) {
    for (size_t done = 0, bytes; done < size; done += bytes) {
        uint64_t bits = 0;
        bcopy(from + done, &bits, bytes = piece(address + done, size - done));
        post("store", stack, address + done, bytes, bits);
    }
}

void fetch(char* to, uintptr_t address, size_t size, const Stack& stack) {
    for (size_t done = 0, bytes; done < size; done += bytes) {
        post("load", stack, address + done, bytes = piece(address + done, size - done));
        const uint64_t bits = ptojax_receive();
        bcopy(&bits, to + done, bytes);
    }
}

// g++ announces the store of `a = b` before the load, so a store counts only once its page has felt it.
void settle() {
    Store& store = state->store;
    if (!store.has_come) return;
    post_stores(store.address, reinterpret_cast<char*>(store.address), store.size, store.stack);
    allow(store.address, store.size, PROT_READ);
    store.has_come = false, store.size = 0;
}

void make_room() {
    if (state->pages < MOST_PAGES) return;
    munmap(reinterpret_cast<void*>(ptojax::GLOBAL), ptojax::ARENA_END - ptojax::GLOBAL);
    state->pages = 0;
}

void before_load(void* pointer, size_t size, const Stack& stack) {
    settle();
    make_room();
    allow(uintptr_t(pointer), size, PROT_READ | PROT_WRITE);
    fetch(static_cast<char*>(pointer), uintptr_t(pointer), size, stack);
    allow(uintptr_t(pointer), size, PROT_READ);
}

void before_store(void* pointer, size_t size, const Stack& stack) {
    settle();
    make_room();
    state->store = {uintptr_t(pointer), size, stack, false};
}

void copy(void* to, const void* from, size_t size, const Stack& stack) {
    settle();
    char* bytes = static_cast<char*>(malloc(size));
    if (!bytes) fail("wild", stack, uintptr_t(to));
    is_simulated(from) ? fetch(bytes, uintptr_t(from), size, stack) : bcopy(from, bytes, size);
    is_simulated(to) ? post_stores(uintptr_t(to), bytes, size, stack) : bcopy(bytes, to, size);
    free(bytes);
}

// ---- Register code

void post_register_call(const Scopes::Call& call, const ptojax::Brief* briefs) {
    Operand operands[call.count];
    for (int i = 0; i < call.count; ++i) {
        const auto& [sort, type, word, declared_type] = briefs[i];
        Operand& operand = operands[i];
        operand.sort = sort, operand.type = type, operand.count = declared_type ? 2 : 1, operand.words[0] = word;
        if (declared_type) strncpy(reinterpret_cast<char*>(&operand.words[1]), declared_type, sizeof(int64_t));
    }
    post(call.name, {call.file, int(call.line)}, nullptr, operands, call.count, 0);
}

void post_scope(const char* name, ptojax::Line line, int number) {
    const Operand operand{"number", "i64", 1, {number}};
    post(name, line, nullptr, &operand, 1, 0);
}

// ---- Faults

void on_signal(int signal, siginfo_t* details, void* interrupted) {
    const uintptr_t address = uintptr_t(details->si_addr);
    Store& store = state->store;
    if (signal == SIGSEGV && address - store.address < store.size && !store.has_come) {
        store.has_come = true;
        return allow(store.address, store.size, PROT_READ | PROT_WRITE);
    }
    // A hook gets one tick in which to report the loop, as it knows the line better than an interruption does.
    if (signal == SIGVTALRM && !is_late) {
        is_late = ++state->silent_ticks * 1000 >= state->start.patience_in_ms * TICKS_A_SECOND;
        return;
    }
    const mcontext_t& registers = static_cast<ucontext_t*>(interrupted)->uc_mcontext;
#ifdef __aarch64__
    const uintptr_t frame = registers.regs[29], top = registers.sp, instruction = registers.pc;
#else
    const uintptr_t frame = registers.gregs[REG_RBP], top = registers.gregs[REG_RSP], instruction = registers.gregs[REG_RIP];
#endif
    const Stack stack = stack_from(frame, top, instruction);
    if (signal != SIGSEGV && signal != SIGBUS) fail(signal == SIGVTALRM ? "endless" : signal == SIGFPE ? "division" : "abort", stack);
    fail(address + (1 << 16) > top && address < state->stack_top ? "overflow" : "wild", stack, address);
}

void catch_faults() {
    stack_t spare{malloc(1 << 18), 0, 1 << 18};
    sigaltstack(&spare, nullptr);
    struct sigaction action {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGVTALRM};
    for (int fault : faults) sigaction(fault, &action, nullptr);
    sigprocmask(SIG_SETMASK, &action.sa_mask, nullptr);
    signal(SIGINT, SIG_IGN);  // Ctrl-C is for Python, which then ends this process
    const timeval tick{0, 1000000 / TICKS_A_SECOND};
    const itimerval timer{tick, tick};
    setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

}  // namespace

extern "C" {

void ptojax_register(const char* key, void (*run)(const char*)) {
    Entry* entry = static_cast<Entry*>(malloc(sizeof(Entry)));
    *entry = {key, run, entries};
    entries = entry;
}

void ptojax_send(const char* name, ptojax::Line line, const Operand* operands, int count, int options) {
    settle();
    post(name, line, nullptr, operands, count, options);
}

// Where floats are watched, two workers must say the same, and a fault must come with the next call.
void ptojax_enter_scope(ptojax::Line line) {
    ptojax_send("enter_registers", line, nullptr, 0, 0);
    state->holds_calls = !state->start.watches_floats;
}

void ptojax_gather(const char* name, ptojax::Line line, const ptojax::Brief* operands, int count) {
    const Scopes::Call call{name, line.file, line.number, count};
    settle();
    state->silent_ticks = 0, is_late = false;
    if (state->holds_calls && state->scopes.hold(call, operands)) return;
    state->holds_calls = false;
    state->scopes.release(post_register_call);
    post_register_call(call, operands);
}

void ptojax_leave_scope(ptojax::Line line) {
    Scopes& scopes = state->scopes;
    settle();
    if (const int known = state->holds_calls ? scopes.find() : -1; known >= 0) {
        scopes.drop();
        post_scope("repeat_registers", line, known);
    } else {
        const int number = state->holds_calls ? scopes.remember() : -1;
        scopes.release(post_register_call);
        post_scope("leave_registers", line, number);
    }
    state->holds_calls = false;
}

uint64_t ptojax_receive() {
    uint64_t answer;
    flush();
    if (!receive_all(SOCKET, &answer, sizeof answer)) _exit(0);
    return answer;
}

void ptojax_get_value(ptojax::Line line, const Operand* operands, uint64_t address, uint64_t size, void* value) {
    Ahead& ahead = state->ahead;
    settle();
    if (const uint64_t end = ahead.end; ahead.next <= address && address + size <= end) {
        post("foreseen_value", line, nullptr, operands, 2, 0);
        ahead.next = address + size, ahead.end = end;
        return bcopy(ahead.bytes + (address - ahead.start), value, size);
    }
    post("GetValue", line, nullptr, operands, 2, 0);
    flush();
    struct { uint64_t bits, more; } answer;
    if (!receive_all(SOCKET, &answer, sizeof answer) || !receive_all(SOCKET, ahead.bytes, answer.more)) _exit(0);
    ahead.start = ahead.next = address + size, ahead.end = ahead.start + answer.more;
    bcopy(&answer.bits, value, size);
}

void ptojax_set_value(ptojax::Line line, const Operand* operands, uint64_t address, uint64_t size) {
    Ahead& ahead = state->ahead;
    settle();
    const uint64_t end = ahead.end;
    post("SetValue", line, nullptr, operands, 3, 0);
    if (address + size <= ahead.next || address >= end) ahead.end = end;
}

ptojax_core_t ptojax_core() { return state->start.core; }

uint64_t ptojax_unplaced() {
    const uint64_t address = ptojax::UNPLACED + (tiles++ << ptojax::UNPLACED_SHIFT);
    if (address >= ptojax::ARENA_END) fail("tiles", CALLERS());
    return address;
}

// Kernels are compiled with -fsanitize=thread, only so that the compiler calls these before each load and store.
#define HOOK(name, action, size, ...) \
    void __tsan_##name(void* pointer, ##__VA_ARGS__) { \
        if (is_late) fail("endless", CALLERS()); \
        if (is_simulated(pointer)) action(pointer, size, CALLERS()); \
    }
#define HOOKS(size) \
    HOOK(read##size, before_load, size) HOOK(unaligned_read##size, before_load, size) \
    HOOK(write##size, before_store, size) HOOK(unaligned_write##size, before_store, size)
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
HOOK(read_range, before_load, size, size_t size)
HOOK(write_range, before_store, size, size_t size)
void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void*) {}
void __tsan_vptr_update(void*, void*) {}
char __tsan_atomic8_load(const volatile char* guard, int) { return *guard; }
void __tsan_atomic_thread_fence(int) {}
void __ubsan_handle_divrem_overflow(void*, void*, void*) { fail("division", CALLERS()); }

#define COPY(name) \
    void* name(void* to, const void* from, size_t size) noexcept { \
        is_simulated(to) || is_simulated(from) ? copy(to, from, size, CALLERS()) : bcopy(from, to, size); \
        return to; \
    }
#define FILL(name) \
    void* name(void* to, int byte, size_t size) noexcept { \
        const char filler = byte; \
        if (!is_simulated(to)) for (size_t i = 0; i < size; ++i) static_cast<volatile char*>(to)[i] = filler; \
        else for (size_t i = 0; i < size; ++i) copy(static_cast<char*>(to) + i, &filler, 1, CALLERS()); \
        return to; \
    }
COPY(memcpy) COPY(memmove) COPY(__tsan_memcpy) COPY(__tsan_memmove) FILL(memset) FILL(__tsan_memset)

// These would lose the frame pointer on their way through the C library.
void abort() noexcept { state ? fail("abort", CALLERS()) : _exit(1); __builtin_unreachable(); }
void exit(int) noexcept { fail("exit", CALLERS()); }
void __assert_fail(const char*, const char*, unsigned, const char*) noexcept { fail("assert", CALLERS()); }
void __wrap___cxa_throw(void*, void*, void (*)(void*)) { fail("throw", CALLERS()); }

}  // extern "C"

int main() {
    state = static_cast<State*>(calloc(1, sizeof(State)));
    state->stack_top = uintptr_t(__builtin_frame_address(0));
    dl_iterate_phdr([](dl_phdr_info* program, size_t, void*) { return state->program_base = program->dlpi_addr, 1; }, nullptr);
    catch_faults();
    const size_t static_size = _end - __data_start;
    char* pristine = static_cast<char*>(malloc(static_size));
    bcopy(__data_start, pristine, static_size);
    for (Start& start = state->start; receive_all(SOCKET, &start, sizeof start);) {
        char* key = static_cast<char*>(calloc(start.key_size + start.arguments_size, 1));
        if (!receive_all(SOCKET, key, start.key_size + start.arguments_size)) break;
        const Entry* entry = entries;
        while (entry && strcmp(entry->key, key)) entry = entry->next;
        if (!entry) fail("missing", {});
        feclearexcept(FE_INVALID);
        entry->run(key + start.key_size);
        settle();
        fflush(stdout);
        post("done", {});
        flush();
        free(key);
        bcopy(pristine, __data_start, static_size);
    }
    _exit(0);
}
