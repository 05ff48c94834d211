package abi

// Op is the first element of an effect or a query, each of which is one
// msgpack array.
type Op uint8

// Effects that carry a message, all shaped [op, type, to, number, message].
const (
	OpEmit        Op = 1  // to this room; number tags the answer to a request
	OpEmitAccount Op = 2  // to the holder of the account named by to
	OpEmitRoom    Op = 3  // to the room named by to
	OpSend        Op = 4  // to the client of the account named by to
	OpBroadcast   Op = 5  // to every client in this room
	OpReply       Op = 6  // to the sender of the message being handled
	OpRewrite     Op = 7  // replaces the message being guarded
	OpAfter       Op = 8  // emits once, number nanoseconds from now; to names the timer
	OpEvery       Op = 9  // emits every number nanoseconds; to names the timer
	OpSendGroup   Op = 10 // to the clients in the group named by to
	OpAct         Op = 11 // to the clients that see the object whose ID is number
)

// Other effects.
const (
	OpWrite     Op = 16 // [op, object, field, value]
	OpDestroy   Op = 17 // [op, object]
	OpStopTimer Op = 18 // [op, name]
	OpListen    Op = 19 // [op, listener, on]
	// OpTrack, shaped [op, tag, tries, interval, maxInterval, kick, untracked],
	// applies to the send that follows it.
	OpTrack  Op = 20
	OpCancel Op = 21 // [op, tag]
	OpMember Op = 22 // [op, group, account, in]
	// OpStore is an object as the host gave it, changed in place.
	OpStore    Op = 23
	OpLink     Op = 24 // [op, object, field, member, linked]
	OpSetOwner Op = 25 // [op, object, account]
	OpShowTo   Op = 26 // [op, object, group]
	OpFollow   Op = 27 // [op, account, object, point or nil]
	// OpAsk, shaped [op, class, tag, field, low, high, descending, offset, limit,
	// count, rank, match], queries the store. The answer is a thwonk.Found.
	OpAsk Op = 28
)

// Outcomes, shaped [op, text]. One may end the effects; without one the
// transaction commits.
const (
	OpRefuse Op = 32 // an ordinary refusal: roll back
	OpVeto   Op = 33 // a guard stops the message: commit
	OpPanic  Op = 34 // a fault: roll back
)

// Queries about objects, all shaped [op, class, account, argument]. The answer
// is a run of objects.
const (
	OpGet     Op = 48 // argument is an object ID
	OpFind    Op = 49 // argument is a key, or nil for the class's first object
	OpEnsure  Op = 50 // like OpFind, but creates what it does not find
	OpCreate  Op = 51 // argument is a key, or nil
	OpScan    Op = 52 // one page of the objects whose ID is above argument
	OpBetween Op = 53 // argument is [field, low, high, limit]
	OpNear    Op = 54 // argument is [point, radius, limit]
	OpMembers Op = 55 // argument is [object, field], an ownsmany of the class's objects
)

// Other queries.
const (
	OpPlayers Op = 56 // [op, group]: a run of accounts, the room's if group is empty
	OpOwner   Op = 57 // [op, object]: an account
	OpField   Op = 58 // [op, object, field]: its value
	// OpDemolish, shaped [op, object], is OpDestroy with an answer: a run of the
	// IDs of the object and all that it owned.
	OpDemolish Op = 59
	OpDescribe Op = 60 // [op, object]: its fields, as a map by name
)

// Effects on the world outside the room. They happen once all that the call
// has seen is durable.
const (
	OpExpel     Op = 64 // [op, account, reason, nanoseconds of a ban or nil]
	OpFetch     Op = 65 // [op, tag, method, url, headers, body]; the answer is a thwonk.Fetched
	OpMove      Op = 66 // [op, account, room]
	OpListRooms Op = 67 // [op, tag, prefix]; the answer is a thwonk.Rooms
)

// An object is the canonical array [OpStore, class, id, changed, bin(fields)].
// A guest may change a field of fixed size and offset where it lies, set that
// field's bit in changed, and return the object as an effect. These are the
// offsets of its parts.
const (
	ObjectClass    = 2
	ObjectID       = ObjectClass + 5
	ObjectChanged  = ObjectID + 9
	ObjectLength   = ObjectChanged + 9
	ObjectHeadSize = ObjectLength + LengthHeadSize
)

// A field can be changed in place if it is among the first StoreFields and ends
// within the first StoreBytes. An OpStore may leave out the bytes after those.
const (
	StoreFields = 64
	StoreBytes  = 512
)

// Origin says what kind of party sent a message.
type Origin uint8

// The kinds of sender.
const (
	FromHost Origin = iota
	FromClient
	FromPlugin
	FromOperator
)

// The envelope is the canonical array
// [now, seed, tag, origin, sender, account, room, cause].
// These are the offsets of its fixed-width values and of its first string.
const (
	EnvelopeFields  = 8
	EnvelopeNow     = 3
	EnvelopeSeed    = EnvelopeNow + 9
	EnvelopeTag     = EnvelopeSeed + 9
	EnvelopeOrigin  = EnvelopeTag + 9
	EnvelopeStrings = EnvelopeOrigin + 2
)

// AppendObjectHead appends all of an unchanged object but its fields.
func AppendObjectHead(b []byte, class TypeID, id uint64, length int) []byte {
	b = Append32(append(b, FixArray|5, byte(OpStore)), Uint32, uint32(class))
	return Append32(Append64(Append64(b, Uint64, id), Uint64, 0), Bin32, uint32(length))
}
