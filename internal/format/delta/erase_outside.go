package delta

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// pastDefinition is one that an object of the log has.
type pastDefinition struct {
	*definition
	version int64
	object  store.Object
}

// OutsideDrops implements table.OutsideDropFinder. Under column mapping the physical names tell columns apart.
func (t *deltaTable) OutsideDrops(ctx context.Context, paths []schema.Path, memo *table.Memo) ([]evolution.OutsideDrop, error) {
	past, err := t.pastDefinitions(ctx, memo)
	var drops []evolution.OutsideDrop
	for i := 1; i < len(past); i++ {
		was, is := past[i-1], past[i]
		before, after := was.history(), is.history()
		_, known := before.Find(after.Latest())
		if was.mapped() || is.mapped() || after.Latest() != "" && !known { // A new event is sneeze's own change.
			continue
		}
		for _, path := range paths {
			if was.root.Type.Fields.Has(path) && !is.root.Type.Fields.Has(path) {
				drops = append(drops, evolution.OutsideDrop{Path: path, ID: is.version, Time: is.object.Modified.UTC(), After: before.Latest()})
			}
		}
	}
	return drops, err
}

func (d pastDefinition) history() evolution.History {
	h, _ := evolution.ParseHistory(d.metadata.Configuration[table.HistoryParameter]) // A damaged one names nothing.
	return h
}

// pastDefinitions gives them oldest first. It passes over what cannot be read, which the search reports.
func (t *deltaTable) pastDefinitions(ctx context.Context, memo *table.Memo) ([]pastDefinition, error) {
	objects, err := t.log.Objects(ctx)
	if err != nil {
		return nil, err
	}
	past := make([]pastDefinition, len(objects))
	err = t.env.Each(ctx, len(objects), func(ctx context.Context, i int) error {
		part, versioned := t.log.PartOf(objects[i])
		if !versioned || part.Last > t.log.Version {
			return nil
		}
		content, err := t.logContent(ctx, memo, store.Version{Object: objects[i], Current: true})
		if errors.Is(err, deltalog.ErrDamaged) || errors.Is(err, store.ErrArchived) || store.Moved(err) {
			return nil
		}
		for _, m := range content.Metadata {
			if d, err := define(deltalog.Protocol{}.WithColumnMapping(), m); err == nil {
				past[i] = pastDefinition{definition: d, version: part.Last, object: objects[i]}
			}
		}
		return err
	})
	past = slices.DeleteFunc(past, func(d pastDefinition) bool { return d.definition == nil })
	slices.SortStableFunc(past, func(a, b pastDefinition) int { return cmp.Compare(a.version, b.version) })
	return past, err
}

// PredatesDrop implements table.FileDater.
func (s *storage) PredatesDrop(url string, path schema.Path) bool {
	first, named := s.firstNamed[url]
	return named && slices.ContainsFunc(s.erased.OutsideDropsOf(path), func(d evolution.OutsideDrop) bool { return first < d.ID })
}

// MetLaterColumn implements table.FileDater.
func (s *storage) MetLaterColumn(url string, path schema.Path) bool {
	return slices.ContainsFunc(s.erased.OutsideDropsOf(path), func(drop evolution.OutsideDrop) bool {
		back := slices.IndexFunc(s.past, func(d pastDefinition) bool { return d.version > drop.ID && d.root.Type.Fields.Has(path) })
		return back >= 0 && s.firstNamed[url] < drop.ID && (s.live[url] || s.named[url] > s.past[back].version)
	})
}
