package splice

import "slices"

// RowGroupOffsets gives the position at which each row group that has rows starts, in ascending order.
func (f *File) RowGroupOffsets() []int64 {
	offsets := make([]int64, len(f.groups))
	for i, group := range f.groups {
		offsets[i] = f.dataEnd
		for _, c := range group.chunks {
			offsets[i] = min(offsets[i], c.start)
		}
	}
	slices.Sort(offsets)
	return offsets
}
