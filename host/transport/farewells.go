package transport

import "crypto/sha256"

// maxFarewells bounds the reasons that are kept, to about 3 MiB.
const maxFarewells = 4096

// secretHash stands for a secret, so that the time of a look-up gives nothing away.
type secretHash = [sha256.Size]byte

// farewells has why the server closed its last connections on WebSockets. A close
// record is never acknowledged, so a client whose link was cut learns it by resuming.
type farewells struct {
	reasons map[secretHash]Reason
	order   ring[secretHash]
}

func (f *farewells) add(key secretHash, reason Reason) {
	if f.reasons == nil {
		f.reasons = map[secretHash]Reason{}
	}
	if f.order.size == maxFarewells {
		delete(f.reasons, f.order.pop())
	}
	f.order.push(key)
	f.reasons[key] = reason
}

// answer is what a resume is told of a connection that is not there.
func (f *farewells) answer(key secretHash) Reason {
	if reason, known := f.reasons[key]; known {
		return reason
	}
	return Reason{Code: CodeReset, Text: overText}
}
