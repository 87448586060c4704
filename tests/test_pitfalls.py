"""The pitfalls of other tools, each with the tests that show relatum avoids it."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl

import relatum

TESTS = {
    "`NA`, `null`": "names_survive_exactly written_facts_read_back",
    "A quote in TSV": "a_bare_quote_in_a_csv_cell_swallows_no_rows kgx_with_negation_bare_quotes_and_several_categories",
    "BOM, header": "a_file_as_people_save_it_gives_the_clean_result bad_input_names_its_place_and_cause",
    "RDF split": "rdf_errors_have_their_line_and_blank_nodes_stay_in_their_file",
    "Keys of unlike type": "ids_survive_exactly_and_dangling_keys_are_counted keys_that_pandas_saved_as_floats_still_join",
    "One command cannot": "written_facts_read_back a_written_split_reads_back exported_rules_read_back_whatever_the_names",
    "Test facts with unseen": "learned_facts_are_left_out_and_unseen_ones_are_counted",
    "A split fails": "a_sparse_graph_gives_what_it_can_spare chosen_relations_only",
    "Duplicate, mirrored": "a_relation_stored_wholly_both_ways_keeps_mirrored_facts_together train_and_evaluate_tell_of_much_leakage",
    "Synthetic inverse": "no_output_shows_an_inverse_relation",
    "Ties flatter": "a_rank_is_the_mean_place_among_ties",
    "NaN scores": "nan_is_an_error_wherever_it_stands a_diverged_model_is_never_saved",
    "The filter omits": "a_test_file_alone_is_filtered_by_all_three_parts",
    "Evaluation or mining": "chunks_bound_memory_and_change_nothing a_hub_is_walked_to_but_not_through a_job_that_cannot_fit_is_refused_before_it_starts",
    "Predicting everything": "a_search_of_everything_says_its_size_and_holds_only_its_top",
    "Results change with k": "answers_depend_neither_on_the_length_of_the_list_nor_on_the_batch",
    "A saved model breaks": "a_saved_model_is_the_same_model a_model_of_every_format_opens_and_answers_as_it_did",
    "Resume is refused": "a_resumed_run_matches_an_unbroken_one resume_names_what_changed",
    "One seed gives": "the_same_seed_gives_the_same_file_in_any_order_of_rows row_order_and_threads_change_nothing",
    "Raw scores pass": "the_probabilities_foretell_the_test_facts",
    "Wrong-type, self": "known_facts_and_the_entity_itself_are_left_out attributes_are_evidence_and_never_answers",
    "New entities force": "new_entities_need_no_training a_saved_model_labels_new_rows_as_it_labels_its_own",
    "An explanation is circular": "reasons_are_other_stored_facts_of_a_kind_that_counted a_loop_does_not_explain_itself",
    "The label or the future": "a_test_folds_labels_reach_nothing no_shape_of_table_shows_the_future",
    "Noise or missing modes": "noisy_labels_without_modes_give_a_tree_with_its_errors",
    "An option is ignored": "an_option_that_cannot_act_is_refused an_empty_result_names_its_cause",
    "The tutorial": "the_documented_examples_run",
}  # fmt: skip


def test_every_pitfall_has_a_test(shared):
    table = (shared / "users.md").read_text("utf-8").partition("## Pitfalls")[2]
    rows = re.findall(r"(?m)^\| (.*?) \|", table)[1:]
    assert [next((start for start in TESTS if row.startswith(start)), row) for row in rows] == list(TESTS)
    sources = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    assert set(" ".join(TESTS.values()).split()) <= set(re.findall(r"def test_(\w+)", sources))


def test_no_output_shows_an_inverse_relation(auto, world):
    heads = auto.predict(tail="English", relation="speaks", explain=True)
    told = {fact[1] for reasons in heads["reasons"] for reason in reasons for fact in reason["facts"]}
    shown = {
        *told,
        *heads["relation"],
        *auto.rules()["relation"],
        *auto.vectors("relations")["id"],
        *auto.valid.by_relation,
    }
    assert shown == set(world.relation_names.ids)
    assert set(heads["tail"]) == {"English"}


def test_a_search_of_everything_says_its_size_and_holds_only_its_top(auto, caplog):
    caplog.set_level("INFO", "relatum")
    peaks = []
    for search in (1_500, 6_000):
        tracemalloc.start()
        assert len(auto.predict(top=5, search=search, threads=1, quiet=True)) == 5
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert re.search(r"6,000 most promising of [\d,]+ queries", caplog.text)
    assert peaks[1] < 1.5 * peaks[0]


def test_noisy_labels_without_modes_give_a_tree_with_its_errors():
    random = np.random.default_rng(0)
    has_red = random.random(300) < 0.5
    boxes = pl.DataFrame({"id": range(300), "kept": has_red ^ (random.random(300) < 0.15)})
    balls = pl.DataFrame({"box_id": [*range(300)] * 2, "colour": [*np.where(has_red, "red", "blue"), *["blue"] * 300]})
    model = relatum.train({"box": boxes, "ball": balls}, target="kept", model="tree", on="original", quiet=True)
    assert 0.78 < model.metrics["accuracy"] < 0.92
    assert any(right != all_of_them for right, all_of_them in re.findall(r"\((\d+) of (\d+)\)", model.tree))


def test_an_empty_result_names_its_cause(cli, auto_file):
    outcome = cli("predict", auto_file, "--head", "Norway", "--relation", "speaks", "--min-probability", 1)
    assert (outcome.status, "Lower --min-probability" in outcome.err) == (0, True)
