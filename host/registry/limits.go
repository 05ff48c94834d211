package registry

// The bounds on values.
const (
	// MaxMessageBytes bounds a message in its compact form. Callers check it.
	MaxMessageBytes = 1 << 20
	// MaxCanonicalBytes bounds both what the validator reads and what it writes.
	// Fixed widths and defaults make the canonical form the longer one.
	MaxCanonicalBytes = 4 << 20
	// MaxAccountBytes bounds an account's name.
	MaxAccountBytes = 128
)

// The bounds on schemas, which come from untrusted plugins.
const (
	// MaxSchemaBytes has room for over ten thousand ordinary types.
	MaxSchemaBytes = 4 << 20
	// MaxFields lets a byte index the fields of a message, a class or a struct.
	MaxFields = 256
	// MaxGroups lets a uint32 mask a class's groups.
	MaxGroups = 32
	// MaxLane is the highest of the transport's ordered lanes.
	MaxLane = 7

	// maxEnumValues follows from an enum's 16 bits.
	maxEnumValues = 1 << 16
	// maxNameBytes keeps names fit for logs, files and database columns.
	maxNameBytes = 63
	// maxFormerNames keeps the comparison of two lists of names cheap.
	maxFormerNames = 16
	// maxDefaultBytes bounds one type's defaults, which a one-byte message expands to.
	maxDefaultBytes = 64 << 10
	// maxSchemaDefaultBytes bounds the memory that a schema's defaults take.
	maxSchemaDefaultBytes = 16 << 20
	// maxSchemaWeight bounds the fields of a schema with every struct written
	// out at each use, and so the work of any walk over its shapes.
	maxSchemaWeight = 1 << 21
)

// The settings of groups.
const (
	// defaultRadius is how far a near group is seen unless it says otherwise: in
	// metres, about as far as one player can make out another.
	defaultRadius = 100
	// MaxPriority keeps the least urgent group from waiting too long behind the most.
	MaxPriority = 100
)

// The lengths of fields that declare none.
const (
	// defaultLength suits a chat line or an inventory, and is small enough to
	// be safe from clients.
	defaultLength = 1024
	// defaultOwnedLength is higher because no client fills an ownsmany. A full
	// one still fits in a message.
	defaultOwnedLength = 1 << 16
)
