--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: unbraid; Type: TEXT SEARCH DICTIONARY; Schema: public; Owner: -
--

CREATE TEXT SEARCH DICTIONARY public.unbraid (
    TEMPLATE = pg_catalog.snowball,
    language = 'english' );


--
-- Name: unbraid; Type: TEXT SEARCH CONFIGURATION; Schema: public; Owner: -
--

CREATE TEXT SEARCH CONFIGURATION public.unbraid (
    PARSER = pg_catalog."default" );

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR asciiword WITH public.unbraid;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR word WITH public.unbraid;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR numword WITH simple;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR email WITH simple;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR url WITH simple;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR host WITH simple;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR sfloat WITH simple;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR version WITH simple;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR hword_numpart WITH simple;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR hword_part WITH public.unbraid;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR hword_asciipart WITH public.unbraid;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR numhword WITH simple;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR asciihword WITH public.unbraid;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR hword WITH public.unbraid;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR url_path WITH simple;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR file WITH simple;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR "float" WITH simple;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR "int" WITH simple;

ALTER TEXT SEARCH CONFIGURATION public.unbraid
    ADD MAPPING FOR uint WITH simple;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: changes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.changes (
    id integer NOT NULL,
    latest bigint NOT NULL
);


--
-- Name: channels; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.channels (
    origin text NOT NULL,
    channel text NOT NULL,
    shard text NOT NULL,
    stray_shard text,
    title text,
    bookmark text,
    amended bigint
);


--
-- Name: gaps; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.gaps (
    seq bigint NOT NULL,
    origin text NOT NULL,
    channel text NOT NULL,
    started timestamp with time zone NOT NULL,
    ended timestamp with time zone NOT NULL,
    reason text NOT NULL
);


--
-- Name: gaps_seq_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.gaps_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: gaps_seq_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.gaps_seq_seq OWNED BY public.gaps.seq;


--
-- Name: messages; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.messages (
    seq bigint NOT NULL,
    origin text NOT NULL,
    channel text NOT NULL,
    id text NOT NULL,
    speaker text NOT NULL,
    text text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    kind text NOT NULL,
    reply_to text,
    in_thread boolean NOT NULL,
    parent text,
    thread text NOT NULL,
    confidence double precision NOT NULL,
    decided_by text NOT NULL,
    stage text NOT NULL,
    clock double precision NOT NULL,
    revision integer NOT NULL,
    shard text DEFAULT ''::text NOT NULL,
    edited double precision,
    reason text,
    account text,
    change bigint
);
ALTER TABLE ONLY public.messages ALTER COLUMN text SET STATISTICS 0;
ALTER TABLE ONLY public.messages ALTER COLUMN reason SET STATISTICS 0;


--
-- Name: messages_seq_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.messages_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: messages_seq_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.messages_seq_seq OWNED BY public.messages.seq;


--
-- Name: optouts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.optouts (
    origin text NOT NULL,
    name text NOT NULL,
    is_account boolean NOT NULL,
    until timestamp with time zone
);


--
-- Name: outbox; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.outbox (
    seq bigint NOT NULL,
    message bigint NOT NULL
);


--
-- Name: outbox_seq_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.outbox_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: outbox_seq_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.outbox_seq_seq OWNED BY public.outbox.seq;


--
-- Name: privacy; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.privacy (
    id integer NOT NULL,
    horizon timestamp with time zone
);


--
-- Name: rejects; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.rejects (
    seq bigint NOT NULL,
    origin text NOT NULL,
    place text NOT NULL,
    reason text NOT NULL,
    payload bytea NOT NULL,
    "time" timestamp with time zone NOT NULL
);
ALTER TABLE ONLY public.rejects ALTER COLUMN reason SET STATISTICS 0;
ALTER TABLE ONLY public.rejects ALTER COLUMN payload SET STATISTICS 0;


--
-- Name: rejects_seq_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.rejects_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: rejects_seq_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.rejects_seq_seq OWNED BY public.rejects.seq;


--
-- Name: shards; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.shards (
    origin text NOT NULL,
    shard text NOT NULL,
    owner text NOT NULL,
    publishing boolean
);


--
-- Name: unbraid_version; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.unbraid_version (
    version_num character varying(32) NOT NULL
);


--
-- Name: gaps seq; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.gaps ALTER COLUMN seq SET DEFAULT nextval('public.gaps_seq_seq'::regclass);


--
-- Name: messages seq; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.messages ALTER COLUMN seq SET DEFAULT nextval('public.messages_seq_seq'::regclass);


--
-- Name: outbox seq; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.outbox ALTER COLUMN seq SET DEFAULT nextval('public.outbox_seq_seq'::regclass);


--
-- Name: rejects seq; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.rejects ALTER COLUMN seq SET DEFAULT nextval('public.rejects_seq_seq'::regclass);


--
-- Data for Name: changes; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.changes (id, latest) FROM stdin;
1	22
\.


--
-- Data for Name: channels; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.channels (origin, channel, shard, stray_shard, title, bookmark, amended) FROM stdin;
slack	C1		\N	#help	0	\N
irc	#help		\N	\N	\N	\N
http	shed		\N	\N	\N	\N
kafka	orders	unbraid-test-fd82d24c99ed:0	unbraid-test-fd82d24c99ed:1	\N	\N	21
http	yard		\N	\N	\N	\N
\.


--
-- Data for Name: gaps; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.gaps (seq, origin, channel, started, ended, reason) FROM stdin;
1	irc	#help	2026-12-29 18:01:27.257+00	2026-12-29 18:01:31.804846+00	the daemon was not running
\.


--
-- Data for Name: messages; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.messages (seq, origin, channel, id, speaker, text, "time", kind, reply_to, in_thread, parent, thread, confidence, decided_by, stage, clock, revision, shard, edited, reason, account, change) FROM stdin;
1	log-9103ccea01f3	pottery	0	tobiah	my mugs came out of the glaze firing covered in pinholes, anyone know what causes that?	2026-02-01 09:14:00+00	message	\N	f	\N	0	1	default	final	1769937240	0		\N	\N	\N	2
2	log-9103ccea01f3	pottery	1	wrenna	is the big kiln free on saturday?	2026-02-01 09:14:00+00	message	\N	f	\N	1	0.7409	default	final	1769937240	0		\N	\N	\N	2
3	log-9103ccea01f3	pottery	2	marit	tobiah: how hot was the bisque firing?	2026-02-01 09:15:00+00	message	\N	f	0	0	0.9992	default	final	1769937300	0		\N	\N	\N	2
4	log-9103ccea01f3	pottery	3	oskel	wrenna: until noon, then the school has it	2026-02-01 09:15:00+00	message	\N	f	1	1	0.9987	default	final	1769937300	0		\N	\N	\N	2
5	log-9103ccea01f3	pottery	4	tobiah	cone 08 I think	2026-02-01 09:15:00+00	message	\N	f	2	0	0.763	default	final	1769937300	0		\N	\N	\N	2
6	log-9103ccea01f3	pottery	5	wrenna	noon is plenty, thanks	2026-02-01 09:16:00+00	message	\N	f	3	1	0.9869	default	final	1769937360	0		\N	\N	\N	2
7	log-9103ccea01f3	pottery	6	marit	that's low. bisque to 04, so the gases burn out before the glaze seals	2026-02-01 09:16:00+00	message	\N	f	4	0	0.8265	default	final	1769937360	0		\N	\N	\N	2
8	log-9103ccea01f3	pottery	7	junipero	has joined #pottery	2026-02-01 09:16:00+00	system	\N	f	\N	7	1	default	final	1769937360	0		\N	\N	\N	2
9	log-9103ccea01f3	pottery	8	junipero	hi, my wheel hums but won't turn when I press the pedal. any ideas?	2026-02-01 09:17:00+00	message	\N	f	\N	8	1	default	final	1769937420	0		\N	\N	\N	2
10	log-9103ccea01f3	pottery	9	tobiah	marit: can I save the ones I already fired?	2026-02-01 09:17:00+00	message	\N	f	6	0	0.8984	default	final	1769937420	0		\N	\N	\N	2
11	log-9103ccea01f3	pottery	10	oskel	junipero: does the wheel spin if you push it by hand?	2026-02-01 09:17:00+00	message	\N	f	8	8	0.9997	default	final	1769937420	0		\N	\N	\N	2
12	log-9103ccea01f3	pottery	11	marit	sometimes. rub glaze into the holes and fire them again	2026-02-01 09:18:00+00	message	\N	f	9	0	0.9481	default	final	1769937480	0		\N	\N	\N	2
13	log-9103ccea01f3	pottery	12	junipero	yes, very freely	2026-02-01 09:18:00+00	message	\N	f	10	8	0.9731	default	final	1769937480	0		\N	\N	\N	2
14	log-9103ccea01f3	pottery	13	oskel	then the belt has probably slipped off	2026-02-01 09:18:00+00	message	\N	f	12	8	0.8271	default	final	1769937480	0		\N	\N	\N	2
15	log-9103ccea01f3	pottery	14	tobiah	I'll try that on the ugliest mug first	2026-02-01 09:19:00+00	message	\N	f	11	0	0.9199	default	final	1769937540	0		\N	\N	\N	2
24	log-9103ccea01f3	pottery	23			2026-02-01 09:24:00+00	message	\N	f	\N	23	0.9606	default	final	1769937840	0		1e+18	\N	\N	18
17	log-9103ccea01f3	pottery	16	junipero	oskel: you're right, the belt is lying in the bottom of the case	2026-02-01 09:20:00+00	message	\N	f	13	8	0.9274	default	final	1769937600	0		\N	\N	\N	2
18	log-9103ccea01f3	pottery	17	wrenna	pell: copper in a high sodium glaze goes turquoise	2026-02-01 09:20:00+00	message	\N	f	15	15	0.9989	default	final	1769937600	0		\N	\N	\N	2
19	log-9103ccea01f3	pottery	18	oskel	junipero: loosen the motor bolts before you put it back, or you'll stretch it	2026-02-01 09:21:00+00	message	\N	f	16	8	0.976	default	final	1769937660	0		\N	\N	\N	2
27	log-9103ccea01f3	pottery	26			2026-02-01 09:26:00+00	message	\N	f	24	23	0.9288	default	final	1769937960	0		1e+18	\N	\N	18
22	log-9103ccea01f3	pottery	21	wrenna	I wouldn't trust it, copper leaches. keep it on the outside	2026-02-01 09:22:00+00	message	\N	f	19	15	0.9224	default	final	1769937720	0		\N	\N	\N	2
25	log-9103ccea01f3	pottery	24	marit	ysolde: for ever. it stinks, but it throws better for it	2026-02-01 09:25:00+00	message	\N	f	23	23	0.9995	default	final	1769937900	0		\N	\N	\N	2
26	log-9103ccea01f3	pottery	25	junipero	the belt is back on and the wheel turns! thanks oskel	2026-02-01 09:26:00+00	message	\N	f	18	8	0.8503	default	final	1769937960	0		\N	\N	\N	2
28	log-9103ccea01f3	pottery	27	oskel	junipero: np	2026-02-01 09:27:00+00	message	\N	f	25	8	0.9899	default	final	1769938020	0		\N	\N	\N	2
29	log-9103ccea01f3	pottery	28	bettany	what's the best way to stop handles cracking where they join the mug?	2026-02-01 09:28:00+00	message	\N	f	\N	28	0.9571	default	final	1769938080	0		\N	\N	\N	2
32	log-8a67313a724c	reasons	0	ana	is the big kiln free on saturday?	2026-03-01 10:00:00+00	message	\N	f	\N	0	1	default	final	1772359200	0		\N	\N	\N	4
33	log-8a67313a724c	reasons	1	bo	does anybody have a recipe for a celadon glaze?	2026-03-01 10:00:10.25+00	message	\N	f	0	0	0.0282	llm:scripted	final	1772359210.25	0		\N	it is about the kiln	\N	4
34	log-8a67313a724c	reasons	2	cy	ana: until noon	2026-03-01 10:00:20.5+00	message	\N	f	0	0	0.9551	llm:scripted	final	1772359220.5	0		\N	it is about the kiln	\N	4
21	log-9103ccea01f3	pottery	20	junipero	goes looking for a spanner	2026-02-01 09:21:00+00	action	\N	f	\N	20	1	person	final	1769937660	1		\N	\N	\N	20
35	slack	C1	1798480883.000100	Ana Lopez	which clay is best for teapots?	2026-12-28 18:01:23.0001+00	message	\N	f	\N	1798480883.000100	1	default	final	1798480883.0001	0		\N	\N	U1	6
37	kafka	orders	0	ana	is the big kiln free on saturday?	2026-03-01 10:00:00+00	message	\N	f	\N	0	1	default	final	1772359200	0	unbraid-test-fd82d24c99ed:0	\N	\N	\N	8
36	slack	C1	1798480884.000100	bodhran	stoneware, or porcelain if you are brave	2026-12-28 18:01:24.0001+00	message	1798480883.000100	t	1798480883.000100	1798480883.000100	1	platform	final	1798480884.0001	0		1798480887.0001	\N	U2	10
38	kafka	orders	1	bo	does anybody have a recipe for a celadon glaze?	2026-03-01 10:00:10.25+00	message	\N	f	\N	1	0.9722	default	final	1772359210.25	0	unbraid-test-fd82d24c99ed:0	\N	\N	\N	11
16	log-9103ccea01f3	pottery	15			2026-02-01 09:19:00+00	message	\N	f	\N	15	0.9459	default	final	1769937540	0		1e+18	\N	\N	17
20	log-9103ccea01f3	pottery	19			2026-02-01 09:21:00+00	message	\N	f	17	15	0.9934	default	final	1769937660	0		1e+18	\N	\N	17
46	http	shed	0	ana	is the big kiln free on saturday?	2026-03-01 10:00:00+00	message	\N	f	\N	0	1	default	final	1772359200	0		\N	\N	\N	19
47	http	shed	1	bo	does anybody have a recipe for a celadon glaze?	2026-03-01 10:00:10.25+00	message	\N	f	\N	1	0.9722	default	final	1772359210.25	0		\N	\N	\N	19
48	http	shed	2	cy	ana: until noon	2026-03-01 10:00:20.5+00	message	\N	f	0	0	0.9963	default	final	1772359220.5	0		\N	\N	\N	19
49	http	shed	3	zoë	bo: feldspar, whiting and a little iron 🏺	2026-03-01 10:00:30.75+00	message	1	f	1	1	1	platform	final	1772359230.75	0		\N	\N	\N	19
50	http	shed	4	ana	thanks cy	2026-03-01 10:00:41+00	message	\N	f	2	0	0.9997	default	settled	1772359241	0		\N	\N	\N	19
40	slack	C1	1798480890.000100	Ana Lopez		2026-12-28 18:01:30.0001+00	message	\N	f	1798480883.000100	1798480883.000100	0.9992	default	final	1798480890.0001	0		1e+18	\N	U1	14
43	irc	#help	c915c43021d0497d8d359ac6318125ce	ferrin	has joined #help	2026-12-29 18:01:27.215+00	system	\N	f	\N	c915c43021d0497d8d359ac6318125ce	1	default	final	1798567287.215	0		\N	\N	\N	15
44	irc	#help	001~1798567283~0	ferrin	why does my slip peel off?	2026-12-29 18:01:27.215+00	message	\N	f	\N	001~1798567283~0	1	default	final	1798567287.215	0		\N	\N	\N	15
51	http	shed	5	bo	how much iron?	2026-03-01 10:00:51.25+00	message	\N	f	3	1	0.9826	default	settled	1772359251.25	0		\N	\N	\N	19
52	http	shed	6	dov	who left the tap running?	2026-03-01 10:01:01.5+00	message	\N	f	\N	6	0.9647	default	settled	1772359261.5	0		\N	\N	\N	19
53	http	shed	7	zoë	about one percent	2026-03-01 10:01:11.75+00	message	\N	f	5	1	0.7553	default	provisional	1772359271.75	0		\N	\N	\N	19
54	http	shed	8	cy	not me	2026-03-01 10:01:22+00	message	\N	f	4	0	0.3805	default	provisional	1772359282	0		\N	\N	\N	19
42	kafka	orders	2	cy	ana: until noon	2026-03-01 10:00:20.5+00	message	\N	f	1	1	1	person	final	1772359220.5	1	unbraid-test-fd82d24c99ed:0	\N	\N	\N	21
45	irc	#help	813912807d2b4ad8b9ca5895681ac0c6	ferrin	has quit (Connection closed)	2026-12-29 18:01:27.257+00	system	\N	f	\N	813912807d2b4ad8b9ca5895681ac0c6	1	default	final	1798567287.257	0		\N	\N	\N	15
23	log-9103ccea01f3	pottery	22			2026-02-01 09:22:00+00	message	\N	f	21	15	0.8926	default	final	1769937720	0		1e+18	\N	\N	17
61	http	yard	6	dov	who left the tap running?	2026-03-01 10:01:01.5+00	message	\N	f	\N	6	0.9647	default	guessed	1772359261.5	0		\N	\N	\N	22
62	http	yard	7	zoë	about one percent	2026-03-01 10:01:11.75+00	message	\N	f	5	1	0.7553	default	guessed	1772359271.75	0		\N	\N	\N	22
55	http	yard	0	ana	is the big kiln free on saturday?	2026-03-01 10:00:00+00	message	\N	f	\N	0	1	default	final	1772359200	0		\N	\N	\N	22
56	http	yard	1	bo	does anybody have a recipe for a celadon glaze?	2026-03-01 10:00:10.25+00	message	\N	f	\N	1	0.9722	default	provisional	1772359210.25	0		\N	\N	\N	22
57	http	yard	2	cy	ana: until noon	2026-03-01 10:00:20.5+00	message	\N	f	0	0	0.9963	default	provisional	1772359220.5	0		\N	\N	\N	22
58	http	yard	3	zoë	bo: feldspar, whiting and a little iron 🏺	2026-03-01 10:00:30.75+00	message	\N	f	1	1	0.999	default	provisional	1772359230.75	0		\N	\N	\N	22
59	http	yard	4	ana	thanks cy	2026-03-01 10:00:41+00	message	\N	f	2	0	0.9997	default	provisional	1772359241	0		\N	\N	\N	22
60	http	yard	5	bo	how much iron?	2026-03-01 10:00:51.25+00	message	\N	f	3	1	0.9826	default	provisional	1772359251.25	0		\N	\N	\N	22
\.


--
-- Data for Name: optouts; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.optouts (origin, name, is_account, until) FROM stdin;
*	pell	t	\N
*	pell	f	\N
*	ysolde	t	2026-12-29 18:01:34.821088+00
*	ysolde	f	2026-12-29 18:01:34.821088+00
\.


--
-- Data for Name: outbox; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.outbox (seq, message) FROM stdin;
4	42
\.


--
-- Data for Name: privacy; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.privacy (id, horizon) FROM stdin;
1	2026-01-01 00:00:03.55798+00
\.


--
-- Data for Name: rejects; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.rejects (seq, origin, place, reason, payload, "time") FROM stdin;
1	kafka	unbraid-test-fd82d24c99ed:0:2@1798567286135	not a JSON object (Expecting value: column 1)	\\xff2074686973206973206e6f74204a534f4e	2026-12-29 18:01:26.154702+00
\.


--
-- Data for Name: shards; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.shards (origin, shard, owner, publishing) FROM stdin;
slack		1f7f3b0bdfe04113939243e4146c47da	f
kafka	unbraid-test-fd82d24c99ed:0	1f7f3b0bdfe04113939243e4146c47da	t
kafka	unbraid-test-fd82d24c99ed:1	1f7f3b0bdfe04113939243e4146c47da	t
kafka	unbraid-test-fd82d24c99ed:2	1f7f3b0bdfe04113939243e4146c47da	t
kafka	unbraid-test-fd82d24c99ed:3	1f7f3b0bdfe04113939243e4146c47da	t
irc		c4a29290f4934fd3b492438eaa5fe54e	f
http		61250d0981e048fc94ceb0da0c69830b	f
\.


--
-- Data for Name: unbraid_version; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.unbraid_version (version_num) FROM stdin;
0005
\.


--
-- Name: gaps_seq_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.gaps_seq_seq', 1, true);


--
-- Name: messages_seq_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.messages_seq_seq', 62, true);


--
-- Name: outbox_seq_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.outbox_seq_seq', 4, true);


--
-- Name: rejects_seq_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.rejects_seq_seq', 1, true);


--
-- Name: changes changes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (id);


--
-- Name: channels channels_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.channels
    ADD CONSTRAINT channels_pkey PRIMARY KEY (origin, channel);


--
-- Name: gaps gaps_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.gaps
    ADD CONSTRAINT gaps_pkey PRIMARY KEY (seq);


--
-- Name: messages messages_identity; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_identity UNIQUE (origin, channel, id);


--
-- Name: messages messages_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (seq);


--
-- Name: optouts optouts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.optouts
    ADD CONSTRAINT optouts_pkey PRIMARY KEY (origin, name, is_account);


--
-- Name: outbox outbox_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (seq);


--
-- Name: privacy privacy_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.privacy
    ADD CONSTRAINT privacy_pkey PRIMARY KEY (id);


--
-- Name: rejects rejects_identity; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.rejects
    ADD CONSTRAINT rejects_identity UNIQUE (origin, place);


--
-- Name: rejects rejects_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.rejects
    ADD CONSTRAINT rejects_pkey PRIMARY KEY (seq);


--
-- Name: shards shards_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.shards
    ADD CONSTRAINT shards_pkey PRIMARY KEY (origin, shard);


--
-- Name: unbraid_version unbraid_version_pkc; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.unbraid_version
    ADD CONSTRAINT unbraid_version_pkc PRIMARY KEY (version_num);


--
-- Name: channels_by_amendment; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX channels_by_amendment ON public.channels USING btree (amended);


--
-- Name: messages_by_change; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX messages_by_change ON public.messages USING btree (change, seq);


--
-- Name: messages_by_channel; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX messages_by_channel ON public.messages USING btree (origin, channel, seq);


--
-- Name: messages_by_thread; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX messages_by_thread ON public.messages USING btree (origin, channel, thread);


--
-- Name: messages_not_final; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX messages_not_final ON public.messages USING btree (stage, seq) WHERE (stage <> 'final'::text);


--
-- Name: messages_search; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX messages_search ON public.messages USING gin (to_tsvector('public.unbraid'::regconfig, regexp_replace(text, '[[:punct:]]'::text, ' '::text, 'g'::text)), (ARRAY[(((seq / 4096) || ' '::text) || channel)])) WITH (gin_pending_list_limit='256') WHERE (kind <> 'system'::text);
ALTER INDEX public.messages_search ALTER COLUMN 1 SET STATISTICS 0;


--
-- PostgreSQL database dump complete
--


