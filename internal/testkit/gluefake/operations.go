package gluefake

import "strings"

type handler func(*Server, *request) (any, *apiError)

type operation struct {
	handle handler
	needs  string // IAM actions, where they are not just the operation's name.
}

// The actions for statistics are from Glue's API reference. Those for indexes and batch updates err towards more.
var operations = map[string]operation{
	"CreateDatabase":          {handle: createDatabase},
	"GetDatabase":             {handle: getDatabase},
	"GetDatabases":            {handle: getDatabases},
	"DeleteDatabase":          {handle: deleteDatabase},
	"GetUserDefinedFunctions": {handle: getFunctions},

	"CreateTable":        {handle: inDatabase(createTable)},
	"GetTables":          {handle: inDatabase(getTables)},
	"GetTable":           {handle: onTable(getTable)},
	"UpdateTable":        {handle: onTable(updateTable)},
	"GetTableVersions":   {handle: onTable(getTableVersions)},
	"DeleteTableVersion": {handle: onTable(deleteTableVersion)},
	"DeleteTable":        {handle: onTable(deleteTable)},

	"GetPartition":         {handle: onTable(getPartition)},
	"GetPartitions":        {handle: onTable(getPartitions)},
	"BatchGetPartition":    {handle: onTable(batchGetPartition)},
	"CreatePartition":      {handle: onTable(createPartition)},
	"UpdatePartition":      {handle: onTable(updatePartition)},
	"DeletePartition":      {handle: onTable(deletePartition)},
	"BatchCreatePartition": {handle: onTable(batchCreatePartition)},
	"BatchUpdatePartition": {onTable(batchUpdatePartition), "BatchUpdatePartition UpdatePartition"},
	"BatchDeletePartition": {handle: onTable(batchDeletePartition)},

	"GetPartitionIndexes": {onTable(getIndexes), "GetPartitionIndexes GetTable"},

	"GetColumnStatisticsForTable":        {onTable(getStatistics), "GetTable"},
	"UpdateColumnStatisticsForTable":     {onTable(updateStatistics), "UpdateTable"},
	"DeleteColumnStatisticsForTable":     {onTable(deleteStatistics), "DeleteTable"},
	"GetColumnStatisticsForPartition":    {onTable(getStatistics), "GetPartition"},
	"UpdateColumnStatisticsForPartition": {onTable(updateStatistics), "UpdatePartition"},
	"DeleteColumnStatisticsForPartition": {onTable(deleteStatistics), "DeletePartition"},

	"StartJobRun":     {handle: onJob(startJobRun)},
	"GetJobRun":       {handle: onJob(getJobRun)},
	"GetJobRuns":      {handle: onJob(getJobRuns)},
	"BatchStopJobRun": {handle: onJob(batchStopJobRun)},
}

func (op operation) actions(name string) []string {
	if op.needs != "" {
		name = op.needs
	}
	actions := strings.Fields(name)
	for i := range actions {
		actions[i] = "glue:" + actions[i]
	}
	return actions
}

func writes(operation string) bool {
	return !strings.HasPrefix(strings.TrimPrefix(operation, "Batch"), "Get")
}

func inDatabase(handle func(*database, *request) (any, *apiError)) handler {
	return func(s *Server, in *request) (any, *apiError) {
		db, err := s.tablesOf(in)
		if err != nil {
			return nil, err
		}
		return handle(db, in)
	}
}

func onTable(handle func(*table, *request) (any, *apiError)) handler {
	return inDatabase(func(db *database, in *request) (any, *apiError) {
		name := in.tableName()
		if err := checkText("table name", &name, nameText); err != nil {
			return nil, err
		}
		t := db.tables[name]
		if t == nil && db.lakeFormation.access.NoDescribe {
			return nil, fail(codeDenied, "Insufficient Lake Formation permission(s) on %s", name)
		}
		if t == nil {
			return nil, fail(codeMissing, "Table %s not found.", name)
		}
		return handle(t, in)
	})
}
