-- Summarises the call log as bit masks of weeks, with one row for each mother and each block of 62 weeks (434 days).
-- In block 0, bit k is the week that ended k weeks before $monday. Block 1 has the 62 weeks before those, and so on.
-- Calls from $monday onward fall in negative blocks, which are only counted.
--
-- A slot is two hours of the day, and slot 0 is from 07:00 to 09:00. A slot's mask covers the last 26 weeks twice:
-- bits 0 to 25 are for unanswered attempts, and bits 26 to 51 for answered ones.
-- The mask `hours` has the hours of the day at which she was called in the last 4 weeks:
-- bits 0 to 23 are for unanswered attempts, and bits 24 to 47 for answered ones.
--
-- Repeated rows do not change a mask, because OR is idempotent. The query is in DuckDB's dialect.
WITH dated AS (
    SELECT
        user_id,
        COALESCE(duration, 0) AS seconds,
        hour_of_day,
        DATE_DIFF('day', CAST(startdatetime AS DATE), CAST($monday AS DATE)) - 1 AS days_ago
    FROM calls
),

-- FLOOR is used because engines differ in their week functions, and in how they divide negative integers.
blocked AS (
    SELECT user_id, seconds, hour_of_day, days_ago, CAST(FLOOR(days_ago / 434.0) AS INTEGER) AS block
    FROM dated
),

marked AS (
    SELECT
        user_id, seconds, hour_of_day, days_ago, block,
        6 - (days_ago - 434 * block) % 7 AS day_of_week,
        CASE
            WHEN seconds >= 0 AND days_ago >= $today_ago
                THEN CAST(1 AS BIGINT) << CAST(FLOOR((days_ago - 434 * block) / 7.0) AS INTEGER)
            ELSE 0
        END AS week_bit
    FROM blocked
),

-- The two new columns are NULL for calls older than 26 weeks, so the later steps skip those calls quickly.
recent AS (
    SELECT
        user_id, seconds, days_ago, block, day_of_week, week_bit,
        CASE WHEN days_ago >= 0 AND days_ago < 182 AND week_bit > 0 THEN hour_of_day END AS recent_hour,
        CASE WHEN days_ago >= 0 AND days_ago < 182 AND seconds > 0 THEN day_of_week END AS answered_day
    FROM marked
),

timed AS (
    SELECT
        *,
        CASE WHEN recent_hour >= 7 THEN (recent_hour - 7) >> 1 END AS slot,
        CASE WHEN answered_day IS NULL THEN week_bit ELSE week_bit << 26 END AS slot_bit,
        CASE
            WHEN days_ago >= 28 OR recent_hour IS NULL THEN 0
            WHEN answered_day IS NULL THEN CAST(1 AS BIGINT) << recent_hour
            ELSE CAST(1 AS BIGINT) << (recent_hour + 24)
        END AS hour_bit
    FROM recent
)

SELECT
    user_id,
    block,
    BIT_OR(CASE WHEN day_of_week = 0 THEN week_bit ELSE 0 END) AS day_0,
    BIT_OR(CASE WHEN day_of_week = 1 THEN week_bit ELSE 0 END) AS day_1,
    BIT_OR(CASE WHEN day_of_week = 2 THEN week_bit ELSE 0 END) AS day_2,
    BIT_OR(CASE WHEN day_of_week = 3 THEN week_bit ELSE 0 END) AS day_3,
    BIT_OR(CASE WHEN day_of_week = 4 THEN week_bit ELSE 0 END) AS day_4,
    BIT_OR(CASE WHEN day_of_week = 5 THEN week_bit ELSE 0 END) AS day_5,
    BIT_OR(CASE WHEN day_of_week = 6 THEN week_bit ELSE 0 END) AS day_6,
    BIT_OR(CASE WHEN seconds > 0 AND seconds < $engaged_seconds THEN week_bit ELSE 0 END) AS brief,
    BIT_OR(CASE WHEN seconds >= $engaged_seconds THEN week_bit ELSE 0 END) AS engaged,
    BIT_OR(CASE WHEN seconds >= 3 * $engaged_seconds THEN week_bit ELSE 0 END) AS lengthy,
    MAX(CASE WHEN week_bit > 0 THEN days_ago END) AS first_days_ago,
    MIN(CASE WHEN week_bit > 0 AND seconds >= $engaged_seconds THEN days_ago END) AS engaged_days_ago,
    CAST(CEIL(LEAST(MAX(seconds), 1000000000)) AS BIGINT) AS longest,
    COUNT(*) AS all_rows,
    COUNT(CASE WHEN days_ago >= 0 AND days_ago < 7 THEN 1 END) AS last_week_rows,
    COUNT(CASE WHEN days_ago >= 7 AND days_ago < 35 THEN 1 END) AS month_before_rows,
    COUNT(CASE WHEN seconds < 0 THEN 1 END) AS negative_rows,
    COUNT(CASE WHEN seconds >= 0 AND days_ago < $today_ago THEN 1 END) AS future_rows,
    BIT_OR(CASE WHEN slot = 0 THEN slot_bit ELSE 0 END) AS slot_0,
    BIT_OR(CASE WHEN slot = 1 THEN slot_bit ELSE 0 END) AS slot_1,
    BIT_OR(CASE WHEN slot = 2 THEN slot_bit ELSE 0 END) AS slot_2,
    BIT_OR(CASE WHEN slot = 3 THEN slot_bit ELSE 0 END) AS slot_3,
    BIT_OR(CASE WHEN slot = 4 THEN slot_bit ELSE 0 END) AS slot_4,
    BIT_OR(CASE WHEN slot = 5 THEN slot_bit ELSE 0 END) AS slot_5,
    BIT_OR(CASE WHEN slot = 6 THEN slot_bit ELSE 0 END) AS slot_6,
    BIT_OR(CASE WHEN slot = 7 THEN slot_bit ELSE 0 END) AS slot_7,
    BIT_OR(CASE WHEN answered_day = 0 THEN week_bit ELSE 0 END) AS answered_0,
    BIT_OR(CASE WHEN answered_day = 1 THEN week_bit ELSE 0 END) AS answered_1,
    BIT_OR(CASE WHEN answered_day = 2 THEN week_bit ELSE 0 END) AS answered_2,
    BIT_OR(CASE WHEN answered_day = 3 THEN week_bit ELSE 0 END) AS answered_3,
    BIT_OR(CASE WHEN answered_day = 4 THEN week_bit ELSE 0 END) AS answered_4,
    BIT_OR(CASE WHEN answered_day = 5 THEN week_bit ELSE 0 END) AS answered_5,
    BIT_OR(CASE WHEN answered_day = 6 THEN week_bit ELSE 0 END) AS answered_6,
    BIT_OR(hour_bit) AS hours
FROM timed
GROUP BY user_id, block
