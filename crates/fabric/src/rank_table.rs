//! The addresses of Ascend cards, from rank tables of version 1 and 2.

use rootrank_facts::Arrange;
use serde_json::Value;

use crate::Malformed;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Server {
    /// A name or an address in version 1. Version 2 names no servers, so they are numbered from 0.
    pub id: String,
    pub cards: Vec<Card>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Card {
    /// The physical id.
    pub device: u32,
    /// Its id in the driver's topology file.
    pub local_id: u32,
    /// Those of the outermost network first.
    pub addresses: Vec<Address>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Address {
    /// An IP address or an EID.
    pub text: String,
    pub layer: u32,
    pub ports: Vec<String>,
}

pub fn parse(text: &str) -> Result<Vec<Server>, Malformed> {
    let table = json(text)?;
    let mut servers: Vec<_> = list(&table["server_list"]).iter().map(listed_server).collect();
    let mut last_instance = &Value::Null;
    for rank in list(&table["rank_list"]) {
        let Some(card) = ranked_card(rank) else { continue };
        let instance = &rank["level_list"][0]["net_instance_id"];
        let has_room = |server: &&mut Server| server.cards.iter().all(|other| other.device != card.device);
        match servers.last_mut().filter(has_room) {
            Some(server) if instance == last_instance => server.cards.push(card),
            _ => servers.push(Server { id: servers.len().to_string(), cards: vec![card] }),
        }
        last_instance = instance;
    }
    if servers.iter().flat_map(|server| &server.cards).all(|card| card.addresses.is_empty()) {
        return Err(Malformed("it gives no card a `device_ip` or a `rank_addr_list`".into()));
    }
    Ok(servers)
}

/// The direct cables between a server's cards, from the driver's topology file.
#[derive(Clone, Debug, Default)]
pub struct Wiring(Vec<Value>);

impl Wiring {
    pub fn parse(text: &str) -> Result<Self, Malformed> {
        match json(text)?["edge_list"].take() {
            Value::Array(edges) => Ok(Self(edges)),
            _ => Err(Malformed("it has no `edge_list`".into())),
        }
    }

    /// The addresses by which two cards reach each other: the ends of their cable, or else their outermost.
    pub fn facing<'c>(&self, near: &'c Card, far: &'c Card) -> Option<(&'c str, &'c str)> {
        let end = |edge: &Value, side: &str, card: &'c Card| {
            let ports = list(&edge[format!("{side}_ports")]);
            let plugged = |address: &&Address| {
                Some(address.layer) == number(&edge["net_layer"])
                    && address.ports.iter().any(|port| ports.iter().any(|other| other == port))
            };
            card.addresses.iter().find(plugged).filter(|_| number(&edge[side]) == Some(card.local_id))
        };
        let cable = self.0.iter().find_map(|edge| {
            let ends = |here, there| end(edge, here, near).zip(end(edge, there, far));
            ends("local_a", "local_b").or_else(|| ends("local_b", "local_a"))
        });
        let (near, far) = cable.or(near.addresses.first().zip(far.addresses.first()))?;
        Some((&near.text, &far.text))
    }
}

fn listed_server(server: &Value) -> Server {
    let card = |entry: &Value| {
        let device = number(&entry["device_id"])?;
        let address = text(&entry["device_ip"]).map(|text| Address { text, ..Address::default() });
        Some(Card { device, local_id: device, addresses: address.into_iter().collect() })
    };
    let cards = list(&server["device"]).iter().filter_map(card).collect();
    Server { id: text(&server["server_id"]).unwrap_or_default(), cards }
}

fn ranked_card(rank: &Value) -> Option<Card> {
    let mut addresses = Vec::new();
    for level in list(&rank["level_list"]) {
        let layer = number(&level["net_layer"]).unwrap_or(0);
        for entry in list(&level["rank_addr_list"]) {
            let ports = list(&entry["ports"]).iter().filter_map(text).collect();
            addresses.extend(text(&entry["addr"]).map(|text| Address { text, layer, ports }));
        }
    }
    addresses.arrange_by_key(|address| std::cmp::Reverse(address.layer));
    let device = number(&rank["device_id"])?;
    Some(Card { device, local_id: number(&rank["local_id"]).unwrap_or(device), addresses })
}

fn json(text: &str) -> Result<Value, Malformed> {
    Ok(Value::Object(serde_json::from_str(text.trim_start_matches('\u{feff}'))?))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Version 1 writes its numbers as strings.
fn number(value: &Value) -> Option<u32> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn version_1_lists_servers() {
        let device = json!([{"device_id": "3", "device_ip": "10.0.0.3"}]);
        let servers = parse(&json!({"server_list": [{"server_id": "n1", "device": device}]}).to_string());
        let [Server { id, cards }] = &servers.unwrap()[..] else { panic!("one server") };
        assert_eq!(
            (id.as_str(), cards[0].device, cards[0].addresses[0].text.as_str()),
            ("n1", 3, "10.0.0.3")
        );
        assert!(parse("{}").is_err() && parse("[1]").is_err());
    }

    #[test]
    fn version_2_cards_meet_at_the_ends_of_their_cable() {
        let rank = |device: u32| {
            let direct =
                ["0/1", "0/2"].map(|port| json!({"addr": format!("{device}@{port}"), "ports": [port]}));
            json!({"device_id": device, "level_list": [
                {"net_layer": 0, "net_instance_id": "pod", "rank_addr_list": direct},
                {"net_layer": 1, "rank_addr_list": [{"addr": format!("{device}@clos"), "ports": ["1/0"]}]}]})
        };
        let servers = parse(&json!({"rank_list": ([0, 1, 2, 0].map(rank))}).to_string()).unwrap();
        assert_eq!(servers.iter().map(|server| server.cards.len()).collect::<Vec<_>>(), [3, 1]);
        let edge = json!({"net_layer": 0, "local_a": 0, "local_a_ports": ["0/2"],
            "local_b": 1, "local_b_ports": ["0/1"]});
        let wiring = Wiring::parse(&json!({"edge_list": [edge]}).to_string()).unwrap();
        let cards = &servers[0].cards;
        assert_eq!(wiring.facing(&cards[1], &cards[0]), Some(("1@0/1", "0@0/2")));
        assert_eq!(wiring.facing(&cards[0], &cards[2]), Some(("0@clos", "2@clos")));
    }
}
