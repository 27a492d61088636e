// Holds back the register calls of the open __VEC_SCOPE__, and knows again a scope that made the very same ones.
// Every trip of every core tends to, and then only its number need be sent.
#pragma once
#include <ptojax/register_calls.hpp>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// All zeros is an empty one.
class Scopes {
public:
    // Its operands follow it.
    struct Call {
        const char *name, *file;
        int64_t line, count;
    };

    // False if there is no room for it.
    bool hold(const Call& call, const ptojax::Brief* operands) {
        const size_t size = call.count * sizeof *operands;
        if (!held_) held_ = static_cast<char*>(malloc(LONGEST));
        if (!held_ || size_ + sizeof call + size > LONGEST) return false;
        *reinterpret_cast<Call*>(held_ + size_) = call;
        bcopy(operands, held_ + size_ + sizeof call, size);
        size_ += sizeof call + size;
        return true;
    }

    // Passes on the calls that are held, in order.
    void release(void (*send)(const Call&, const ptojax::Brief*)) {
        for (size_t at = 0; at < size_;) {
            const Call* call = reinterpret_cast<Call*>(held_ + at);
            send(*call, reinterpret_cast<const ptojax::Brief*>(call + 1));
            at += sizeof *call + call->count * sizeof(ptojax::Brief);
        }
        drop();
    }

    void drop() { size_ = 0; }

    // The number of the scope that made the calls which are held, or -1.
    int find() const {
        for (int number = 0; number < count_; ++number)
            if (known_[number].size == size_ && !memcmp(known_[number].calls, held_, size_)) return number;
        return -1;
    }

    // Gives the held calls a number, or -1. Once all are in use, it forgets every scope and gives them out again.
    int remember() {
        if (count_ == MOST || total_ + size_ > MOST_BYTES)
            for (total_ = 0; count_;) free(known_[--count_].calls);
        char* calls = static_cast<char*>(malloc(size_));
        if (!calls) return -1;
        bcopy(held_, calls, size_);
        known_[count_] = {calls, size_}, total_ += size_;
        return count_++;
    }

private:
    static constexpr int MOST = 256;
    static constexpr size_t LONGEST = 16 << 20, MOST_BYTES = 64 << 20;

    struct {
        char* calls;
        size_t size;
    } known_[MOST];
    int count_;
    char* held_;
    size_t size_, total_;
};
