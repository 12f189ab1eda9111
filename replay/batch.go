package replay

import "loopx/bus"

// batch is whole decisions that one append can take.
type batch struct {
	messages []bus.Message
	bytes    int
}

func (b *batch) fits(decision []bus.Message) bool {
	const enoughBytes = 4 << 20
	return len(b.messages)+len(decision) <= bus.MaxBatch && b.bytes < enoughBytes
}

func (b *batch) add(decision []bus.Message) {
	for _, message := range decision {
		b.messages = append(b.messages, message)
		b.bytes += len(message.Body)
	}
}
