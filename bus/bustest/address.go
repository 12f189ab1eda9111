package bustest

import "strconv"

// FreeAddress returns an address on loopback for a node that the test may stop and start again.
func FreeAddress() string { return "127.0.0.1:" + strconv.Itoa(freePorts(1)[0]) }
