package suite

import "bytes"

// unbuildable is an error in Rust, and is neither TOML nor XML.
const unbuildable = `compile_error!("this file is too large or too deeply nested for loopx to find its tests");` + "\n"

// pastLimit stands in for a file whose tests cannot be told from its work, and fails the run. The one version would
// keep a bent test, and the other would hide the work that breaks it.
func pastLimit(code, tests []byte) []byte {
	if bytes.Equal(code, tests) {
		return code
	}
	return []byte(unbuildable)
}

// allowance is the work that is left for putting back the tests in one file.
type allowance int

// allowanceFor is in proportion to the bytes of both versions, and covers 32 levels of nesting.
func allowanceFor(size int) *allowance { return new(allowance(32*size + 64<<10)) }

// spend reports whether there was that much left.
func (a *allowance) spend(work int) bool {
	*a -= allowance(work)
	return !a.spent()
}

func (a *allowance) spent() bool { return *a < 0 }
