-- The tables that Faircall expects, in PostgreSQL's dialect. Views work too, and the settings can change every name.
-- On MariaDB or MySQL, write DATETIME for local times and TIMESTAMP for instants.
CREATE TABLE beneficiaries (
    user_id VARCHAR(64) NOT NULL,
    registration_date DATE,        -- if blank, the day of her first row in calls is used
    income_bracket VARCHAR(64),    -- a label or an amount; blank is the group "unknown"
    end_date DATE,                 -- her planned last day, known at enrolment
    exit_date DATE,                -- the day she left, if she left early for any reason
    do_not_call BOOLEAN,
    name VARCHAR(200),
    phone VARCHAR(32),
    second_phone VARCHAR(32),
    language VARCHAR(64),
    call_slots VARCHAR(64)
    -- any other column needs a role in the settings
);

CREATE TABLE calls (               -- automated messages, one row for each attempt
    user_id VARCHAR(64) NOT NULL,
    startdatetime TIMESTAMP NOT NULL,  -- local time; TIMESTAMPTZ is converted to the programme's zone
    duration DOUBLE PRECISION      -- seconds of talk; NULL is 0
);

CREATE TABLE interventions (       -- service calls attempted; the table may be absent
    user_id VARCHAR(64) NOT NULL,
    intervention_date DATE NOT NULL,
    outcome VARCHAR(200),          -- reached, not reached, call back, wrong number, not dialled, opted out or loss
    notes VARCHAR(2000)
);

CREATE TABLE opt_outs (            -- the table may be absent; each row needs a user_id or a phone
    user_id VARCHAR(64),
    phone VARCHAR(32)
);
