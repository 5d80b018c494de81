package schema

// Compute gives a field the value of an expression in each row where its parent is not null.
type Compute struct {
	Using string
	// Type is the declared one. The Step's own may have a format's stored names.
	Type   Type
	Inputs []Input
	// Retype is set if the values take the place of the field's earlier ones. It names the expression in the new file.
	Retype string `json:",omitempty"`
	// Replaces is the place of those earlier values, as Input.Source is, or nil if the file has none.
	Replaces []int `json:",omitempty"`
	// NullOnError makes null a row on which the expression fails as it does in Trino. Required makes a null fail.
	NullOnError bool `json:",omitempty"`
	Required    bool `json:",omitempty"`
}

// Input is a scalar that an expression reads.
type Input struct {
	Path Path // As the expression names it.
	Type Type // As the table had it. Stored values are converted to it exactly.
	// Source has the field's position among its siblings at each level of the old file. Without it, every row has
	// Value, which is text, or null if that is nil.
	Source []int   `json:",omitempty"`
	Value  *string `json:",omitempty"`
	// Key names the partition key whose value is still to be put in Value. See Recipe.ForPartition.
	Key string `json:",omitempty"`
}

// Computes reports whether any step has a Compute.
func (r Recipe) Computes() bool {
	for _, step := range r {
		if step.Compute != nil || step.Fields.Computes() {
			return true
		}
	}
	return false
}

// Partition has the values that a file's rows share, as text, by the key's name. A nil value is null.
type Partition map[string]*string

// ForPartition returns a copy of the recipe whose expressions have a file's partition values. Missing names a key that
// one reads, and that neither the partition nor the file has.
func (r Recipe) ForPartition(partition Partition) (bound Recipe, missing string) {
	for _, step := range r {
		var lacks string
		if step.Compute != nil {
			step.Compute, lacks = step.Compute.forPartition(partition)
		} else {
			step.Fields, lacks = step.Fields.ForPartition(partition)
		}
		bound, missing = append(bound, step), max(missing, lacks)
	}
	return bound, missing
}

func (c Compute) forPartition(partition Partition) (bound *Compute, missing string) {
	inputs := c.Inputs
	c.Inputs = nil
	for _, in := range inputs {
		for name, value := range partition {
			if SameName(name, in.Key) || in.Source == nil && in.Path.Equal(Path{name}) {
				in.Source, in.Value, in.Key = nil, value, ""
			}
		}
		if in.Source == nil {
			missing = max(missing, in.Key)
		}
		c.Inputs = append(c.Inputs, in)
	}
	return &c, missing
}
