package privacy

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzRedactor(f *testing.F) {
	f.Add(`password=\"`, `" https://a:b1c2d3@h/ /work/p/x`)
	f.Add("-----BEGIN PRIVATE KEY-----\n", "\n-----END PRIVATE KEY-----")
	f.Add("Authorization: Bearer ", "\x1b[1meyJa.b.c\xff")
	const secret = "Zq7Wx93kLm20Pv"
	redactor := NewRedactor([]Secret{{"A", secret}}, []Path{{"/work/p", "<project>"}})
	f.Fuzz(func(t *testing.T, before, after string) {
		text := before + secret + after
		if got := redactor.Text(text); strings.Contains(got, secret) || !utf8.ValidString(got) {
			t.Fatalf("got %q", got)
		}
		secrets := []Secret{{"A", secret}, {"B", after + before}, {"C", before + "!"}}
		found, err := Find(strings.NewReader(text), secrets)
		want := slices.DeleteFunc(secrets, func(s Secret) bool { return s.Value == "" || !strings.Contains(text, s.Value) })
		if err != nil || !slices.Equal(found, want) {
			t.Fatalf("found %q, %v, want %q", found, err, want)
		}
	})
}

// Nothing on other lines hides an assignment.
func FuzzDotenv(f *testing.F) {
	f.Add("\ufeffexport A=\"b\\\"\r\nC: 'd' # e\nF=`", "G=\"\nH=password=\"a1b2c3d4")
	f.Fuzz(func(t *testing.T, before, after string) {
		variables := parseDotenv(before + "\nKEY=value\n" + after)
		if !slices.Contains(variables, Secret{"KEY", "value"}) {
			t.Fatalf("got %q", variables)
		}
		for _, variable := range variables {
			secretParts(variable.Name, variable.Value)
		}
	})
}
