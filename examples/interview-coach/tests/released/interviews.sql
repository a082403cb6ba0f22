BEGIN TRANSACTION;
CREATE TABLE applied_calls (
        interview INTEGER NOT NULL,
        key TEXT NOT NULL,
        PRIMARY KEY (interview, key)
    );
INSERT INTO "applied_calls" VALUES(1,'c84e08f4d18c3d33429c16abcd861e09-5-0');
INSERT INTO "applied_calls" VALUES(1,'7c5b153239226007abb4c38e1838d45d-16-0');
INSERT INTO "applied_calls" VALUES(1,'7c5b153239226007abb4c38e1838d45d-20-0');
INSERT INTO "applied_calls" VALUES(2,'ab89e1bc56f956e39becbf23355dc32d-5-0');
INSERT INTO "applied_calls" VALUES(2,'c2fb415df7269584254f64789a44c7d5-14-0');
CREATE TABLE interviews (
        id INTEGER PRIMARY KEY,
        owner TEXT NOT NULL,
        conversation TEXT NOT NULL,
        record TEXT NOT NULL,
        UNIQUE (owner, conversation)
    );
INSERT INTO "interviews" VALUES(1,'ada','done','{"id":1,"role":"SRE","cv":"Rust, 4 years","job_description":"On call","transcript":[{"phase":"technical","question":"Why Rust?","answer":"Types.","feedback":"Say more."}],"finished_phases":["technical"],"summary":"Promising.","is_complete":true}');
INSERT INTO "interviews" VALUES(2,'ada','main','{"id":2,"role":"Chef","cv":null,"job_description":null,"transcript":[{"phase":"behavioural","question":"A setback?","answer":"An outage.","feedback":"Say more."}],"finished_phases":[],"summary":null,"is_complete":false}');
CREATE TABLE uploads (
        owner TEXT NOT NULL,
        name TEXT NOT NULL,
        content BLOB NOT NULL,
        PRIMARY KEY (owner, name)
    );
INSERT INTO "uploads" VALUES('ada','job.txt',X'C2A335322C30303020696E2045737061C3B161');
INSERT INTO "uploads" VALUES('ada','ansi.txt',X'A335322C30303020696E2045737061F161');
COMMIT;
