package rewrite

import (
	"context"
	"errors"
	"fmt"

	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/store"
)

// collect finishes every task that has a claim which holds. Nothing is taken on a receipt's word but its counts of nulls.
func (b *Batch) collect(ctx context.Context) error {
	listing, err := b.env.Store.List(ctx, string(b.folder))
	if err != nil {
		return err
	}
	claims, err := b.readClaims(ctx, listing)
	if err != nil {
		return err
	}
	pending := b.pending()
	// Refusals go first, in order: one that holds makes all other checks needless.
	for _, t := range pending {
		if err := b.checkRefusal(ctx, t, claims[t.key]); err != nil {
			return err
		}
	}
	return b.env.Each(ctx, len(pending), func(ctx context.Context, i int) error {
		return b.acceptResult(ctx, pending[i], claims[pending[i].key], listing)
	})
}

func (b *Batch) readClaims(ctx context.Context, listing []store.Object) (map[string][]claim, error) {
	receipts := store.From(listing, store.Join(string(b.folder), "receipts")+"/")
	read := make([]map[string]claim, len(receipts))
	err := b.env.Each(ctx, len(receipts), func(ctx context.Context, i int) (err error) {
		read[i], err = readReceipt(ctx, b.env.Store, receipts[i].URL)
		return err
	})
	claims := map[string][]claim{}
	for i, o := range receipts {
		name := receiptName.FindStringSubmatch(o.URL)
		for key, c := range read[i] {
			if name != nil && b.byKey[key] != nil {
				c.attempt = name[1]
				claims[key] = append(claims[key], c)
			}
		}
	}
	return claims, err
}

// checkRefusal repeats a rewrite that a worker refused, and stores nothing. The user so gets the runner's own words.
func (b *Batch) checkRefusal(ctx context.Context, t *task, claims []claim) error {
	for _, c := range claims {
		if c.Outcome != refused {
			continue
		}
		file, err := b.env.Files.OpenSource(ctx, t.Source)
		if err == nil {
			if _, err = file.Rewrite(ctx, t.Recipe, t.Stamp, nowhere{}); err != nil {
				err = fmt.Errorf("rewriting %s: %w", t.Source.URL, err)
			}
		}
		if _, refusal := footer.Refusal(t.Source.URL, err); refusal {
			return &TaskError{Index: t.index, Err: err}
		} else if err != nil && !store.Moved(err) {
			return err
		}
		t.doubt = errors.New("it says that the file cannot be rewritten, and the provider finds no fault in it")
		return nil
	}
	return nil
}

type nowhere struct{}

func (nowhere) Write(p []byte) (int, error)  { return len(p), nil }
func (nowhere) CopyRange(int64, int64) error { return nil }

// acceptResult takes the first file that passes. Failing that, a source that has moved on finishes the task too: its
// Rewrite then fails at once, as it would have without Spark.
func (b *Batch) acceptResult(ctx context.Context, t *task, claims []claim, listing []store.Object) error {
	for _, c := range claims {
		if c.Outcome == moved {
			t.doubt = errors.New("it says that the file is gone, and the provider can see it")
		}
		if c.Outcome != written {
			continue
		}
		file, _ := store.Find(listing, b.folder.output(t.key, c.attempt))
		if t.doubt = b.verify(ctx, t, c, file); t.doubt == nil {
			t.done, t.file, t.nulled = true, file, c.Nulled
			return nil
		}
	}
	for _, needed := range []*store.Object{&t.Source.Object, t.Like} {
		if len(claims) == 0 || needed == nil {
			continue
		}
		now, err := b.env.Store.Stat(ctx, needed.URL)
		if err != nil && !store.Moved(err) {
			return err
		}
		t.done = t.done || now.Version != needed.Version
	}
	return nil
}

func (b *Batch) verify(ctx context.Context, t *task, c claim, file store.Object) error {
	if file.URL == "" || file.Version != c.Version {
		return errors.New("the file that it names is missing or has changed")
	}
	if err := b.env.Files.Verify(ctx, t.Source, t.Recipe, file); err != nil {
		return err
	}
	summary, err := b.env.Files.Summary(ctx, file)
	if err == nil && t.Stamp != "" && summary.Stamp != t.Stamp {
		err = errors.New("the file that it names was made from another")
	}
	return err
}
