package setup

import "testing"

// Relocating is safe to repeat, also where one path holds the other.
func FuzzMove(f *testing.F) {
	f.Add("#!/p/.venv/bin/python\nhome = /p:/pp:'/p/copy/a':/a/p")
	f.Fuzz(func(t *testing.T, text string) {
		for _, top := range []string{"/copy", "/p/copy"} {
			once := move(text, "/p", top)
			if twice := move(once, "/p", top); twice != once {
				t.Fatalf("%q became %q", once, twice)
			}
		}
	})
}
