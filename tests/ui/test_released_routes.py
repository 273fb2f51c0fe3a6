"""A script gives a route its values by position, so a new control must come after those of the first release."""

START = (
    "Models|Tasks|Depth|Strategies|Precisions|Constrain replies to the tools and schemas|System prompt|Examples|"
    "Thinking budget|Tokens a reply|Steps|Cases|Seed|Trials|Temperature|Retrieval|Chunk size|Passages|Judge|Criteria|"
    "Endpoint|Judge's endpoint|Your agent|Evaluators|Embedder|Side by side|Let these models run their authors' code"
)


def test_the_routes_take_their_first_values_in_the_released_order(app):
    routes = app().page.get_api_info()["named_endpoints"]
    assert "|".join(each["label"] for each in routes["/start"]["parameters"]).startswith(START)
    assert [(each["parameter_name"], each["label"]) for each in routes["/rescore"]["parameters"][1:5]] == [
        ("evaluators", "Evaluators"),
        ("judge", "Judge"),
        ("endpoint", "Judge's endpoint"),
        ("criteria", "Criteria"),
    ]


def test_no_private_event_takes_a_route_s_name(app):
    """Gradio names an event after its function, and would then number the route."""
    routes = app().page.get_api_info()["named_endpoints"]
    assert {"/start", "/stop", "/resume", "/delete", "/download", "/add_task", "/ask", "/rematch"} <= routes.keys()
    assert [each["parameter_has_default"] for each in routes["/add_task"]["parameters"]] == [False, True]
