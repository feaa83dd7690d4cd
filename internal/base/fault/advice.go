package fault

// CloseDatabase is the next step wherever a database in use stands in the way. Moving it would part it from the rows in its journal.
const CloseDatabase = "close the program that has it open, then run the same command again; " +
	"after a crash, `sqlite3 PATH .tables` on that side takes in its journal"
