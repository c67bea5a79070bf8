package backend

import "context"

// Networks has private networks, whose sandboxes reach each other by name and nothing else, and gateways.
type Networks interface {
	// CreateNetwork gives ErrInUse if any network has the name.
	CreateNetwork(ctx context.Context, name string) error
	// FindNetwork gives the owner of a private network. Any other network is ErrNotFound.
	FindNetwork(ctx context.Context, name string) (owner string, err error)
	// DeleteNetwork gives ErrInUse while any instance, even a stopped one, is on it.
	DeleteNetwork(ctx context.Context, name string) error

	// Gateway makes no call.
	Gateway(r Record) Gateway
}

// Gateway is the one way out of a sandbox with egress. It follows the policy in the sandbox's record, and
// outlasts its instances. It has a vault of small files, which no sandbox, snapshot or export can read.
type Gateway interface {
	// Read gives nothing for a file that was never written.
	Read(ctx context.Context, name string) ([]byte, error)
	// Write replaces a file. A running gateway goes by the new one from its next connection or request.
	Write(ctx context.Context, name string, content []byte) error
	// IsUp reports whether it runs.
	IsUp(ctx context.Context) (bool, error)
	// Start makes it if need be, and starts it afresh. It ends by itself when the instance stops, or if none starts soon.
	// For an instance that is not running, a back end may leave this to that instance's own Start.
	Start(ctx context.Context) error
	// Remove deletes it with its vault, once the sandbox has no instance. It is no error if there is none.
	Remove(ctx context.Context) error
}
