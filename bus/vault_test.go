package bus

import (
	"fmt"
	"io"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestANodesEncryptedOrCompressedLogIsLeftToItsServer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setting     string
		compression jetstream.StoreCompression
	}{
		"encrypted":  {setting: "key: dummy"},
		"compressed": {compression: jetstream.S2Compression},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			must := func(_ any, err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			v := vault{dir: t.TempDir()}
			config := fmt.Appendf(nil, "listen: \"127.0.0.1:-1\"\njetstream { store_dir: %q, %s }\nno_auth_user: u\n"+
				"accounts { LOOPX { jetstream: enabled, users: [{user: u, password: p}] } }", v.dir, c.setting)
			n, err := startNode(t.Context(), config, io.Discard, false)
			must(n, err)
			defer n.stop()
			b := newBus(0)
			defer b.Close()
			must(nil, b.dial("", name, nats.InProcessServer(n.Server)))
			log := logConfig(newLogID())
			log.Compression = c.compression
			must(b.js.CreateStream(t.Context(), log))
			// Only a file that is full is compressed.
			for range 17 {
				must(b.js.Publish(t.Context(), eventPrefix+"g.TodoAdded.default", make([]byte, chunkSize)))
			}
			n.stop()

			must(v.admit(t.Context()))
			if files, err := v.stream(LogStream).Blocks(); len(files) < 2 {
				t.Fatalf("the log has %d files left: %v", len(files), err)
			}
		})
	}
}
