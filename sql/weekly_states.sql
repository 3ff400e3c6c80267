-- Each mother's weeks, as bit masks: bit k of block 0 is the week that ended k weeks before $monday.
-- A block holds 62 weeks. Rows from $monday onward fall in negative blocks, which are only counted.
-- Repeated rows change nothing, because OR is idempotent. Written in DuckDB's dialect.
WITH dated AS (
    SELECT
        user_id,
        COALESCE(duration, 0) AS seconds,
        DATE_DIFF('day', CAST(startdatetime AS DATE), CAST($monday AS DATE)) - 1 AS days_ago
    FROM calls
),

-- Engines disagree on week functions and on dividing negative integers, but not on FLOOR.
blocked AS (
    SELECT user_id, seconds, days_ago, CAST(FLOOR(days_ago / 434.0) AS INTEGER) AS block
    FROM dated
),

marked AS (
    SELECT
        user_id, seconds, days_ago, block,
        6 - (days_ago - 434 * block) % 7 AS day_of_week,
        CASE
            WHEN seconds >= 0 AND days_ago >= $today_ago
                THEN CAST(1 AS BIGINT) << CAST(FLOOR((days_ago - 434 * block) / 7.0) AS INTEGER)
            ELSE 0
        END AS week_bit
    FROM blocked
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
    CAST(CEIL(LEAST(MAX(seconds), 1000000000)) AS BIGINT) AS longest,
    COUNT(*) AS all_rows,
    COUNT(CASE WHEN days_ago >= 0 AND days_ago < 7 THEN 1 END) AS last_week_rows,
    COUNT(CASE WHEN days_ago >= 7 AND days_ago < 35 THEN 1 END) AS month_before_rows,
    COUNT(CASE WHEN seconds < 0 THEN 1 END) AS negative_rows,
    COUNT(CASE WHEN seconds >= 0 AND days_ago < $today_ago THEN 1 END) AS future_rows
FROM marked
GROUP BY user_id, block
