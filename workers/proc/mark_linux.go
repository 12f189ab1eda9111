package proc

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// A mark is a value of the hard RLIMIT_LOCKS, which the kernel passes on to every child, lets no
// unprivileged process raise, and otherwise ignores.
//
// A mark ends in a run of one bits and covers every value that differs from it only there. A
// loopx that runs under a mark draws its own marks from those values, so they are lower, and
// the end of the outer tree is also the end of theirs.
type mark uint64

// unmarked stands for "unlimited", and covers every mark.
const unmarked mark = math.MaxInt64

// spans holds the length of that run at each depth of nesting.
var spans = [...]int{63, 31, 13, 5, 0}

func (m mark) depth() int {
	depth := 0
	for spans[depth] > bits.TrailingZeros64(^uint64(m)) {
		depth++
	}
	return depth
}

func (m mark) covers(other mark) bool {
	span := spans[m.depth()]
	return m>>span == other>>span
}

// drawn reports whether draw can have made m, as opposed to an administrator.
func (m mark) drawn() bool { return m>>spans[1] != 0 && m < unmarked }

// draw returns a random mark one level inside m.
func (m mark) draw() mark {
	outer, inner := spans[m.depth()], spans[m.depth()+1]
	slot := 1 + rand.N(mark(1)<<(outer-inner)-2) // neither all zeros nor all ones
	return m>>outer<<outer | slot<<inner | (1<<inner - 1)
}

// marking makes the search for a free mark and the taking of it one step.
var marking sync.Mutex

// giveMark lowers the process's limit to a mark that no running process bears.
func giveMark(pid int) (mark, error) {
	own := markOf(os.Getpid())
	if own != unmarked && !own.drawn() {
		return 0, fmt.Errorf("the hard limit on file locks is %d, "+
			"and loopx needs it unlimited to tell its processes apart (see ulimit -Hx)", own)
	}
	if own.depth() == len(spans)-1 {
		return 0, fmt.Errorf("loopx is nested more than %d deep", len(spans)-1)
	}
	marking.Lock()
	defer marking.Unlock()
	for range 200 {
		m := own.draw()
		taken, err := tree{mark: m}.signal(0)
		if err != nil {
			return 0, err
		}
		if !taken {
			limit := unix.Rlimit{Cur: uint64(m), Max: uint64(m)}
			return m, os.NewSyscallError("prlimit", unix.Prlimit(pid, unix.RLIMIT_LOCKS, &limit, nil))
		}
	}
	return 0, errors.New("too many commands run at once in a loopx that is nested this deep")
}

// markOf gives unmarked for a process that is gone, or that is not ours to signal.
func markOf(pid int) mark {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	if err == nil {
		return min(mark(limit.Max), unmarked)
	}
	// prlimit wants every user and group id to match, which is more than kill asks.
	if errors.Is(err, unix.ESRCH) || unix.Kill(pid, 0) != nil {
		return unmarked
	}
	_, row, _ := strings.Cut(readProc(strconv.Itoa(pid)+"/limits"), "Max file locks")
	var soft, hard mark
	if _, err := fmt.Sscan(row, &soft, &hard); err != nil {
		return unmarked
	}
	return min(hard, unmarked)
}
