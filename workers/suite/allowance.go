package suite

// allowance is the work that is left for putting back the tests in one file. A file that uses it up is put back
// whole, so that no shape of file keeps a bent test.
type allowance int

// allowanceFor is in proportion to the bytes of both versions, and covers 32 levels of nesting.
func allowanceFor(size int) *allowance { return new(allowance(32*size + 64<<10)) }

// spend reports whether there was that much left.
func (a *allowance) spend(work int) bool {
	*a -= allowance(work)
	return !a.spent()
}

func (a *allowance) spent() bool { return *a < 0 }
