package store

import "context"

// Batcher is a Store that can deal with many objects in one request. Both methods only save requests: they report no
// failure, and leave to Stat and Delete whatever they have not done.
type Batcher interface {
	// StatBatch gives, sorted, some of the objects that these sorted URLs have now.
	StatBatch(ctx context.Context, urls []string) []Object
	// DeleteBatch does as Delete for some of the objects, and returns the others.
	DeleteBatch(ctx context.Context, objects []Object) (left []Object)
}

// MaxBatch is the most URLs or objects that a Batcher takes in one call.
const MaxBatch = 1000

// minBatch is the least number of objects for which a batch is worth its own requests.
const minBatch = 8

// StatBatch finds nothing in a store that is no Batcher.
func StatBatch(ctx context.Context, s Store, urls []string) []Object {
	if batcher, ok := s.(Batcher); ok && len(urls) >= minBatch {
		return batcher.StatBatch(ctx, urls)
	}
	return nil
}

// DeleteBatch leaves every object of a store that is no Batcher.
func DeleteBatch(ctx context.Context, s Store, objects []Object) (left []Object) {
	if batcher, ok := s.(Batcher); ok && len(objects) >= minBatch {
		return batcher.DeleteBatch(ctx, objects)
	}
	return objects
}
