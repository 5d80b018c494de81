package evolution

import (
	"slices"
	"strings"
)

// gate refuses what the policy, or the table, does not allow.
func (p *Plan) gate(s Spec, o Observed) {
	p.consent()
	if s.Format != o.Format {
		p.Refusals = Refusals{Refuse(FormatMismatch, "format", "%s is a table of format %q and the configuration says %q. Only "+
			"a Parquet table can be converted, to Iceberg or Delta: set format = %q, or write the data to a new table.", s.Table, o.Format, s.Format, o.Format)}
		return
	}
	if o.ReadOnlyReason != nil && p.After() != p.Before && (!o.MayAppend || !p.onlyAppends(s, o)) {
		p.Refusals = append(p.Refusals, *o.ReadOnlyReason)
	}
	if added := paths(p.Of(Add)); len(added) > 0 && !s.Policy.AutoExpand {
		p.Refusals.Add(ExpandDisabled, "evolution.auto_expand", "Adding %s is refused because auto_expand is false. Set it "+
			"to true, or take the addition out of columns.", JoinFirst(added, 10))
	}
	if p.Has(Truncate) && p.Has(Restore) {
		p.Refusals.Add(InvalidSetting, "restore_from", "truncate and restore_from both changed. Apply one of them at a time.")
	}
	p.gateBackup(s)
	p.gateKeys(s, o)
	p.gateRenames()
	p.gateDrops(s)
}

// onlyAppends reports whether the schema only gains last columns, which no file is to be given.
func (p *Plan) onlyAppends(s Spec, o Observed) bool {
	kept := p.Target.Columns[:min(len(o.Columns), len(p.Target.Columns))]
	return s.Policy.Backfill == Never && !p.Has(Truncate, Restore) && schemaDigest(kept, p.Target.PartitionKeys) == p.Before
}

func (p *Plan) gateBackup(s Spec) {
	losses := slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool { return !c.Destructive || c.Verb == Resume })
	if s.Backup != nil || len(losses) == 0 {
		return
	}
	otherwise := "leave the schema as it is"
	if !p.BacksUpAll() {
		otherwise = "set on_file_drift = \"warn\" to leave the files as they are"
	}
	p.Refusals.Add(BackupRequired, "backup", "These changes can lose stored values, and no backup is set: %s. Add "+
		"backup { location = \"...\" } with a folder outside the table, or %s", JoinFirst(Lines(losses), 10),
		strings.TrimSpace(otherwise+". "+p.outsideEdits(s)))
}

func (p *Plan) gateKeys(s Spec, o Observed) {
	refused := len(p.Refusals)
	for _, c := range p.Of(Drop, Widen, Narrow, Renamed) {
		if c.Verb == Drop && p.Target.Keys.Touches(c.Path) {
			p.Refusals.Add(KeyColumn, "key_columns", "Dropping %s would remove a key column. Take it out of drop, or "+
				"out of key_columns.", c.Path)
		}
		column := c.Path[0]
		if c.Verb == Renamed {
			column = c.Old[0]
		}
		if why, ok := o.Pinned[fold(column)]; ok {
			p.Refusals.Add(PinnedColumn, "columns", "%q is refused: %s %s. Keep the column as it is, or write the data to "+
				"a new table.", c.String(), column, why)
		}
	}
	if len(p.Refusals) == refused {
		p.checkKeysExist(s)
	}
}

func (p *Plan) checkKeysExist(s Spec) {
	for _, key := range s.KeyColumns {
		if !p.Target.Columns.Has(key) && !s.PartitionKeys.Has(key) {
			p.Refusals.Add(UnknownPath, "key_columns", "Key column %s is not in the table. Correct its name, or declare it.", key)
		}
	}
}

// gateRenames catches a misspelt new name, which would otherwise drop or retain the old column and add an empty one.
func (p *Plan) gateRenames() {
	for _, r := range p.Target.Renames {
		pending := slices.ContainsFunc(p.Of(Drop, Retain), func(c Change) bool { return c.Path.Equal(r.From) })
		switch {
		case pending && p.Target.PartitionKeys.Has(r.To):
			p.Refusals.Add(PartitionKeys, "rename", "%s is a column and %s is a partition key, and one cannot become the other. "+
				"Remove the rename block, or write the data to a new table.", r.From, r.To)
		case pending && r.Files == "":
			p.Refusals.Add(UnknownPath, "rename", "%s is renamed to %s, which is not in columns. Declare the new name, or "+
				"remove the rename block.", r.From, r.To)
		}
	}
}

// gateDrops catches a drop that would otherwise pass for done while its values stay.
func (p *Plan) gateDrops(s Spec) {
	for _, named := range s.Policy.Drop {
		if p.Target.Columns.Has(named) && !s.Columns.Has(named) {
			p.Refusals.Add(InvalidSetting, "evolution.drop", "%s cannot be dropped by itself, since an array needs elements "+
				"and a map needs keys and values. Name the whole array or map in drop.", named)
		}
	}
}

func paths(changes []Change) []string {
	names := make([]string, len(changes))
	for i, c := range changes {
		names[i] = c.Path.String()
	}
	return names
}
